// The chat page. It acts through the REST API, and takes what it shows from the page's own address.
(() => {
  const { paced, say, turns } = window.inkover;
  const byId = (id) => document.getElementById(id);
  const chat = byId("chat").dataset;
  const [form, text, scroller] = ["chat-form", "chat-text", "chat-scroll"].map(byId);
  let queue = Promise.resolve(), sending = false, fetched = 0;

  // Throws an error with a message for people.
  async function rest(method, url, body) {
    const json = body && !(body instanceof FormData);
    const headers = { "X-CSRFToken": byId("ink-toast").dataset.csrf, ...(json && { "Content-Type": "application/json" }) };
    const response = await fetch(url, { method, headers, body: json ? JSON.stringify(body) : body }).catch(() => {
      throw new Error("The server did not answer.");
    });
    const answer = await response.json().catch(() => ({}));
    if (response.status === 401) throw new Error("You have been logged out. Reload the page.");
    if (!response.ok) throw new Error(answer.error?.message ?? `The server answered ${response.status}.`);
    return answer;
  }

  async function fetchPage(more = {}) {
    const query = new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), q: byId("chat-search").value, ...more });
    const response = await fetch(`${location.pathname}?${query}`).catch(() => null);
    if (!response?.ok || response.redirected) {
      const passing = !response || response.status >= 500;
      throw Object.assign(new Error(passing ? "The server did not answer." : "This page is out of date. Reload it."), { passing });
    }
    return new DOMParser().parseFromString(await response.text(), "text/html");
  }

  async function refresh() {
    const mine = ++fetched, page = await fetchPage();
    if (mine !== fetched) return;
    const focused = document.activeElement.id;
    const swap = () => {
      for (const old of document.querySelectorAll("[data-fresh]")) {
        const fresh = page.getElementById(old.id);
        if (fresh && fresh.innerHTML !== old.innerHTML) old.replaceWith(fresh);
      }
    };
    if (scroller) turns.staying(swap), turns.merge(page);
    else swap();
    document.title = page.title;
    if (focused && document.activeElement === document.body) byId(focused)?.focus({ preventScroll: true });
    settle();
    document.dispatchEvent(new CustomEvent("inkover:turn", { detail: { page } }));
  }
  const refreshSoon = paced(() => refresh().catch((error) => (error.passing ? setTimeout(refreshSoon, 3000) : complain(error.message))), 300);

  function settle() {
    if (scroller) turns.follow(refreshSoon);
    if (!form) return;
    const going = Boolean(turns.active());
    if (!going && document.activeElement === byId("chat-stop")) text.focus();
    byId("chat-stop").hidden = !going;
    byId("chat-send").hidden = going;
    byId("chat-send").disabled = sending || !(text.value.trim() || byId("chat-unsent").children.length);
    text.style.height = "auto";
    text.style.height = `${text.scrollHeight}px`;
  }

  function complain(message) {
    if (!form) return say(message, { trouble: true });
    Object.assign(byId("chat-error"), { textContent: message, hidden: !message });
  }

  // One thing at a time, so that a message waits for the files before it.
  function act(work) {
    if (form) complain("");
    return (queue = queue.then(work).catch((error) => complain(error.message)));
  }

  // A conversation is opened by its first message or file.
  async function conversation() {
    if (!chat.conversation) {
      const opened = await rest("POST", chat.opens ?? chat.conversations, JSON.parse(chat.opening));
      chat.conversation = opened.id;
      history.replaceState(null, "", `${chat.home}${opened.id}/`);
    }
    return `${chat.conversations}${chat.conversation}/`;
  }

  // What is typed and not sent outlasts a reload.
  const unsentKey = () => `inkover-chat ${location.pathname}${location.search}`;

  function send(message = text.value) {
    if (sending || turns.active() || !(message.trim() || byId("chat-unsent").children.length)) return;
    const typed = message === text.value;
    sending = true;
    sessionStorage.removeItem(unsentKey());
    if (typed) text.value = "";
    settle();
    text.focus();
    act(async () => {
      try {
        await rest("POST", `${await conversation()}turns/`, { text: message });
      } catch (error) {
        if (typed) text.value = message + text.value;
        throw error;
      } finally {
        scroller.scrollTop = scroller.scrollHeight;
        await refresh().catch(refreshSoon);
        sending = false;
        settle();
      }
    });
  }

  function attach(files) {
    act(async () => {
      const faults = [];
      for (const file of files) {
        const body = new FormData();
        body.append("file", file);
        say(`Attaching ${file.name}…`);
        if (file.size > form.dataset.most) faults.push(`${file.name} is larger than ${form.dataset.most / 1e6} MB.`);
        else if (!file.size) faults.push(`${file.name} is empty.`);
        else await conversation().then((url) => rest("POST", `${url}files/`, body)).catch((error) => faults.push(error.message));
      }
      byId("ink-toast").replaceChildren();
      await refresh();
      complain([...new Set(faults)].join(" "));
      text.focus();
    });
  }

  function confirmed(dialog) {
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise((done) => dialog.addEventListener("close", () => done(dialog.returnValue === "yes"), { once: true }));
  }

  async function listFiles() {
    byId("chat-file-list").replaceWith((await fetchPage({ files: "" })).getElementById("chat-file-list"));
  }

  const verbs = {
    attach: () => byId("chat-file").click(),
    choose: (button) => send(button.textContent),
    list: (button) => (button.ariaExpanded = byId("chat").classList.toggle("listing")),
    files: () => act(() => listFiles().then(() => byId("chat-workspace").showModal())),
    remove: (button) => act(() => rest("DELETE", button.dataset.url).then(listFiles).then(refresh)),
    stop: () => act(() => turns.active() && rest("POST", `${chat.runs}${turns.active().dataset.run}/stop/`).then(refresh)),
    earlier: () => act(async () => turns.prepend(await fetchPage({ before: document.querySelector(".chat-turn").dataset.run }))),
    older: (button) => act(async () => button.parentElement.replaceWith(...(await fetchPage(button.dataset)).querySelectorAll("#chat-list li"))),
    async rename(button) {
      const { id, title } = button.parentElement.dataset, field = byId("chat-rename").querySelector("input");
      field.value = title;
      const answer = confirmed(byId("chat-rename"));
      field.select();
      if (await answer) act(() => rest("PATCH", `${chat.conversations}${id}/`, { title: field.value }).then(refresh));
    },
    async delete(button) {
      const { id } = button.parentElement.dataset;
      if (!(await confirmed(byId("chat-delete")))) return;
      act(() => rest("DELETE", `${chat.conversations}${id}/`).then(() => (id === chat.conversation ? location.assign(chat.home) : refresh())));
    },
  };
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-do]");
    if (button) verbs[button.dataset.do]?.(button);
  });
  // The list lies over the chat on a narrow page.
  byId("chat-side").addEventListener("keydown", ({ key }) => {
    const toggle = document.querySelector('[data-do="list"][aria-expanded="true"]');
    if (key === "Escape" && toggle) verbs.list(toggle), toggle.focus();
  });
  byId("chat-search").addEventListener("input", refreshSoon);
  // A review in another tab, or on the page that Back has left, changes what a turn shows.
  addEventListener("pageshow", ({ persisted }) => persisted && refreshSoon());
  document.addEventListener("visibilitychange", () => document.hidden || refreshSoon());

  if (form) {
    text.value ||= sessionStorage.getItem(unsentKey()) ?? "";
    text.addEventListener("input", () => (sessionStorage.setItem(unsentKey(), text.value), turns.staying(settle)));
    text.addEventListener("keydown", (event) => {
      if (event.isComposing) return;
      if (event.key === "Escape") verbs.stop();
      if (event.key === "Enter" && !event.shiftKey) event.preventDefault(), send();
    });
    form.addEventListener("submit", (event) => (event.preventDefault(), send()));
  }
  if (byId("chat-file")) {
    const take = (event, { files }) => files.length && (event.preventDefault(), attach([...files]));
    byId("chat-file").addEventListener("change", ({ target }) => (attach([...target.files]), (target.value = "")));
    text.addEventListener("paste", (event) => event.clipboardData.getData("text") || take(event, event.clipboardData));
    byId("chat").addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
    byId("chat").addEventListener("drop", (event) => take(event, event.dataTransfer));
  }
  settle();
  if (scroller) scroller.scrollTop = scroller.scrollHeight;
})();
