// A template's questions depend on its first choices, so the server draws them anew when one of those changes.
(() => {
  let latest = 0;
  document.addEventListener("change", async ({ target }) => {
    if (!target.closest("#job [data-refresh]")) return;
    const form = target.form, mine = ++latest, asked = new FormData(form);
    form.ariaBusy = "true";
    const page = await fetch(form.action, { method: "POST", body: asked }).then((response) => response.text(), () => "");
    if (mine !== latest) return;
    const fresh = new DOMParser().parseFromString(page, "text/html").getElementById("job"), focused = document.activeElement.id;
    form.ariaBusy = null;
    if (!fresh) return window.inkover.say("The server did not answer.", { trouble: true });
    for (const field of form.querySelectorAll("textarea, input[type=text]")) {
      const twin = fresh.elements.namedItem(field.name);
      if (twin && (field.value !== asked.get(field.name) || field.id === focused)) twin.value = field.value;
    }
    form.replaceWith(fresh);
    document.getElementById(focused)?.focus();
  });
})();
