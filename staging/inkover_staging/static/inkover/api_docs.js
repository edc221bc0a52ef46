// Someone who is logged in to the admin can try a call without a token.
const docs = document.getElementById("docs");
SwaggerUIBundle({
  domNode: docs,
  url: new URL("../schema/", location.href).href,
  validatorUrl: null,
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, "X-CSRFToken": docs.dataset.csrf } }),
});
