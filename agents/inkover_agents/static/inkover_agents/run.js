// Keeps the page of an active run current, and fetches a step's input and result when it is opened.
(() => {
  const { call, listen, load, paced, say } = window.inkover;

  async function fill(step) {
    const body = step.lastElementChild;
    if (body.hasChildNodes()) return;
    const answer = await call(`${step.parentElement.dataset.url}?id=${step.id.slice(5)}`);
    if (answer.error) return say(answer.error, { trouble: true });
    body.innerHTML = answer.html;
  }
  document.addEventListener("toggle", ({ target }) => target.matches(".run-steps details[open]") && fill(target), true);

  const { events, after } = document.getElementById("run").dataset;
  const refresh = paced(() => load(location.href, { keep: ".run-steps details" }));
  if (events) listen(events, (name) => ["heartbeat", "text"].includes(name) || refresh(), { after });
})();
