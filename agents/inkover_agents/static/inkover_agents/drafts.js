// The card of a draft: its buttons, and following a try. The server renders it each time.
addEventListener("DOMContentLoaded", () => {
  const { call, say } = window.inkover;
  const find = () => document.querySelector(".draft-card");
  let latest = 0, timer, busy = false, pressed = false, postponed, input = "";

  function put(answer, into) {
    // A button that is replaced while it is held down gets no click.
    postponed = pressed ? () => put(answer, into) : null;
    if (pressed) return;
    const typing = document.activeElement?.matches(".draft-input");
    const old = find(), focused = old?.contains(document.activeElement) && document.activeElement.dataset.action;
    const scrolled = old?.querySelector(".draft-trial .ink-scroll")?.scrollTop;
    const card = document.createRange().createContextualFragment(answer.card).firstElementChild;
    if (old?.querySelector(".draft-whole[open]")) card.querySelector(".draft-whole")?.setAttribute("open", "");
    if (into) into.replaceChildren(card);
    else old?.replaceWith(card);
    if (focused) card.querySelector(`[data-action="${focused}"]`)?.focus({ preventScroll: true });
    const box = card.querySelector(".draft-input");
    if (box) box.value = input;
    if (typing) box?.focus({ preventScroll: true });
    if (scrolled) card.querySelector(".draft-trial .ink-scroll")?.scrollTo(0, scrolled);
    latest++;
    watch();
  }

  async function show(url, into) {
    const mine = ++latest, answer = await call(url);
    if (mine !== latest) return;
    if (answer.card) put(answer, into);
    else watch();
  }

  const reload = () => find()?.dataset.draft && show(find().dataset.draft);

  function watch() {
    clearTimeout(timer);
    if (find()?.matches("[data-trying]")) timer = setTimeout(reload, 800);
  }

  // The digest is that of the card on the screen, so Save confirms what the person sees and nothing later.
  async function act(action, more = {}) {
    if (busy) return;
    busy = true;
    try {
      if ((await drafts.before(action)) === false) return;
      const card = find(), { draft, digest, revision } = card.dataset;
      card.ariaBusy = "true";
      const answer = await call(draft, new URLSearchParams({ action, digest, revision, ...more }));
      card.ariaBusy = null;
      if (!answer.card) return say(answer.error, { trouble: true });
      put(answer);
      if (!answer.error) find().dispatchEvent(new CustomEvent("inkover:draft", { bubbles: true, detail: { action, agent: answer.agent } }));
    } finally {
      busy = false;
    }
  }

  document.addEventListener("click", (event) => {
    const button = event.target.closest(".draft-card [data-action]");
    if (button) act(button.dataset.action, { path: button.dataset.path ?? "", input: find().querySelector(".draft-input")?.value ?? "" });
  });
  document.addEventListener("input", ({ target }) => target.matches(".draft-input") && (input = target.value));
  document.addEventListener("pointerdown", (event) => (pressed = !event.button && !!event.target.closest(".draft-card :is(button, a)")));
  for (const end of ["pointerup", "pointercancel"]) {
    document.addEventListener(end, () => {
      pressed = false;
      setTimeout(() => postponed?.());
    });
  }
  // A page that edits the draft sets `before`, to send what it still holds.
  const drafts = (window.inkover.drafts = { reload, show, put, act, before() {} });
  document.addEventListener("inkover:loaded", watch);
  watch();
});
