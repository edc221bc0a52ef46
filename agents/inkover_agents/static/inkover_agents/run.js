// Keeps the page of an active run current, leaving open the steps that the reader has opened.
async function refresh() {
  const shown = document.querySelector("#run[data-active]");
  if (!shown) return;
  try {
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    const fresh = page.querySelector("#run");
    if (fresh && fresh.textContent !== shown.textContent) {
      for (const step of shown.querySelectorAll("details[open]")) page.getElementById(step.id)?.setAttribute("open", "");
      shown.replaceWith(fresh);
    }
  } catch {
    // The server is away. Try again.
  }
  setTimeout(refresh, 1000);
}
setTimeout(refresh, 500);
