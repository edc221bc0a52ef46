// What every page shares: moving about without a reload, calling the server, and saying what happened.
window.inkover = (() => {
  const toast = document.getElementById("ink-toast");
  let latest = 0;

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  function say(message, { trouble = false, extras = [] } = {}) {
    const close = make("button", { type: "button", className: "ink-close", ariaLabel: "Dismiss", onclick: () => toast.replaceChildren() }, "×");
    toast.classList.toggle("trouble", trouble);
    toast.replaceChildren(make("span", {}, message), ...extras, close);
  }

  // Always gives an object, with `error` if something went wrong.
  async function call(url, body) {
    try {
      const response = await fetch(url, body && { method: "POST", body, headers: { "X-CSRFToken": toast.dataset.csrf } });
      if (response.headers.get("Content-Type")?.includes("json")) return await response.json();
      return { error: response.redirected ? "You have been logged out. Reload the page." : `The server answered ${response.status}. Reload the page.` };
    } catch {
      return { error: "The server did not answer. Reload the page to see where things stand." };
    }
  }

  // Waits for a decision that went to a worker.
  async function follow(answer, tell = say) {
    while (answer.job) {
      tell(answer.message);
      await new Promise((resume) => setTimeout(resume, 500));
      answer = await call(answer.job);
    }
    return answer;
  }

  // Elements that match `keep` and are still there stay as the reader has them.
  async function load(url = location.href, { remember = false, keep } = {}) {
    const mine = ++latest;
    document.getElementById("ink").ariaBusy = "true";
    let fresh;
    try {
      const response = await fetch(url);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      fresh = !response.redirected && page.getElementById("ink");
    } catch {
      document.getElementById("ink").ariaBusy = null;
      return say("The server did not answer.", { trouble: true });
    }
    if (mine !== latest) return;
    if (!fresh) return location.assign(url);
    const focused = document.activeElement;
    for (const kept of keep ? document.querySelectorAll(keep) : []) fresh.querySelector(`#${kept.id}`)?.replaceWith(kept);
    document.getElementById("ink").replaceWith(fresh);
    if (remember) history.pushState(null, "", url);
    if (focused.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
    document.dispatchEvent(new CustomEvent("inkover:loaded", { detail: { moved: remember } }));
  }

  function address(form) {
    const filled = [...new FormData(form)].filter(([name, value]) => value !== "" && !["csrfmiddlewaretoken", "token"].includes(name));
    return `${location.pathname}?${new URLSearchParams(filled)}`;
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest("#ink a[href^='?']:not([download])");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    load(link.href, { remember: true });
  });
  document.addEventListener("submit", (event) => {
    if (!event.target.matches("#ink form[method=get]")) return;
    event.preventDefault();
    load(address(event.target), { remember: true });
  });
  document.addEventListener("change", (event) => {
    const form = event.target.form;
    if (form?.matches("[data-submit]") && event.target.type !== "search") load(address(form), { remember: true });
  });
  let shown = location.search;
  document.addEventListener("inkover:loaded", () => (shown = location.search));
  addEventListener("popstate", () => location.search !== shown && document.getElementById("ink") && load());

  const working = document.querySelector("[data-job]");
  if (working) {
    follow({ job: working.dataset.job, message: working.textContent }, (text) => (working.textContent = text)).then((answer) => {
      if (answer.error) working.textContent = answer.error;
      else location.replace(answer.receipt ?? working.dataset.otherwise);
    });
  }

  return { make, say, call, follow, load };
})();
