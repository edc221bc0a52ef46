// Keeps the page of an active run current, and fetches a step's input and result when it is opened.
(() => {
  const { call, load, say } = window.inkover;

  async function fill(step) {
    const body = step.lastElementChild;
    if (body.hasChildNodes()) return;
    const answer = await call(`${step.parentElement.dataset.url}?id=${step.id.slice(5)}`);
    if (answer.error) return say(answer.error, { trouble: true });
    body.innerHTML = answer.html;
  }
  document.addEventListener("toggle", ({ target }) => target.matches(".run-steps details[open]") && fill(target), true);

  async function watch() {
    const { pulse, url } = document.getElementById("run").dataset;
    if (!pulse) return;
    const now = document.hidden ? {} : await call(url);
    if (now.pulse && now.pulse !== pulse) await load(location.href, { keep: ".run-steps details" });
    setTimeout(watch, 700);
  }
  watch();
})();
