// The queue's shortcuts. Each does what a button does, and only where that button is.
(() => {
  const { items, current, selected, point, move, decide, undo, close, showSelection } = window.inkover.queue;
  const press = (selector, within = document) => within?.querySelector(selector)?.click();
  const onItem = (selector) => current() && press(selector, current());

  function selectAll(checked) {
    for (const box of document.querySelectorAll("[data-select]")) box.checked = checked;
    showSelection();
  }

  const keys = {
    j: () => move(1),
    k: () => move(-1),
    a: () => (selected().length ? decide("approve", "selected") : onItem("[data-do=approve]")),
    r: () => (selected().length ? decide("reject", "selected") : onItem("[data-do=reject]")),
    c: () => onItem("[data-do=correct]"),
    w: () => press("[data-on=card]", current()?.closest("[data-card]") ?? null),
    x: () => onItem("[data-select]"),
    X: () => selectAll(selected().length < items().length),
    A: () => press("[data-do=approve][data-on=all]"),
    R: () => press("[data-do=reject][data-on=all]"),
    u: undo,
    g: () => press("[data-view]:not([aria-current])"),
    o: () => onItem("[data-open], summary"),
    n: () => press("[rel=next]"),
    "/": () => document.getElementById("ink-search")?.focus(),
    "?": () => press("[data-do=help]"),
  };

  document.addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open]")) return;
    const typing = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio]), .ink-editor *");
    if (event.key === "Escape") {
      if (document.querySelector(".ink-editor")) close();
      else if (typing) point(current());
      else selectAll(false);
    } else if (event.key === "Enter" && event.target.matches(".ink-editor :is(select, textarea)")) {
      if (event.ctrlKey || event.metaKey) event.target.form.requestSubmit();
    } else if (!typing && !event.ctrlKey && !event.metaKey && !event.altKey) {
      const action = /^[1-9]$/.test(event.key) ? () => onItem(`.ink-choice:nth-child(${event.key}) > input`) : keys[event.key];
      // A key that is held down moves, but never decides what the person has not had time to see.
      if (!action || (event.repeat && !"jk".includes(event.key))) return;
      event.preventDefault();
      action();
    }
  });
})();
