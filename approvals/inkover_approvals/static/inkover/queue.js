// Deciding in place. Decisions are sent one after another, and the cursor moves on without waiting for them.
window.inkover.queue = (() => {
  const { make, say, call, follow, load } = window.inkover;
  const $ = (selector, within = document) => within.querySelector(selector);
  const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
  const list = () => $("#ink-items");
  const items = () => $$(".ink-item:not(.busy)");
  const current = () => $(".ink-item.current:not(.busy)");
  const selected = () => items().filter((item) => $("[data-select]:checked", item));
  const chosen = (item) => $(".ink-choice:has(:checked)", item) ?? $(".ink-choice", item);
  const counted = (count) => `${count.toLocaleString("en")} proposal${count === 1 ? "" : "s"}`;
  const undoable = [list().dataset.undo].filter(Boolean);
  let sending = Promise.resolve();
  let unanswered = 0;
  let outdated = false;
  let last = {};

  function point(item, { focus = true } = {}) {
    $(".ink-item.current")?.classList.remove("current");
    item?.classList.add("current");
    if (!item || !focus) return;
    item.focus({ preventScroll: true });
    item.scrollIntoView({ block: "nearest" });
  }

  function move(by) {
    const all = items();
    point(all[Math.max(0, Math.min(all.length - 1, all.indexOf(current()) + by))]);
  }

  function showSelection() {
    const count = selected().length;
    for (const bar of $$("[data-bulk]")) bar.hidden = (bar.dataset.bulk === "selected") !== count > 0;
    if ($("[data-selected]")) $("[data-selected]").textContent = `${count} selected`;
    for (const button of $$("#ink [data-do=undo]")) button.disabled = !undoable.length;
  }

  // The listing that the person is looking at, which the server needs to find the same proposals.
  function listing(fields, body = new URLSearchParams()) {
    for (const name of ["organization", "token", "filters"]) body.set(name, list().dataset[name]);
    for (const [name, value] of Object.entries(fields)) body.set(name, value);
    return body;
  }

  function describe(verb, targets, body) {
    const lists = [];
    for (const item of targets) {
      if (item.dataset.group) body.append("group", item.dataset.group);
      else lists.push(verb === "approve" || verb === "correct" ? chosen(item).dataset.proposal : item.dataset.ids);
      if ("knowingly" in chosen(item).dataset) body.set("knowingly", "1");
    }
    body.set("proposals", lists.join(" "));
    return body;
  }

  const size = (item) => Number(item.dataset.group?.split(":")[1] ?? 1);

  function ask(title, about, { reason = false, label }) {
    const dialog = $("#ink-confirm");
    $("h2", dialog).textContent = title;
    Object.assign($("[data-about]", dialog), { textContent: about, hidden: !about });
    $("[data-reason]", dialog).hidden = !reason;
    $("[value=yes]", dialog).textContent = label;
    $("input", dialog).value = "";
    dialog.showModal();
    return new Promise((answer) => {
      $("form", dialog).onsubmit = () => answer({ reason: $("input", dialog).value });
      dialog.onclose = () => dialog.open || answer(null);
    });
  }

  async function decide(verb, on, source) {
    const label = verb[0].toUpperCase() + verb.slice(1);
    const row = source?.closest("[data-rest]");
    const targets = { all: [], rest: [], selected: selected(), card: $$(".ink-item:not(.busy)", source?.closest("[data-card]") ?? list()) }[on] ?? [source.closest(".ink-item")];
    const wide = on === "all" || on === "rest";
    if (!wide && !targets.length) return;
    const count = wide ? Number((row ?? list()).dataset.total) : targets.reduce((sum, item) => sum + size(item), 0);
    const body = wide ? listing({ verb, [on]: row ? row.dataset.rest : count }) : describe(verb, targets, listing({ verb }));
    if (on === "all" && list().dataset.status !== "pending") body.set("knowingly", "1");
    if (wide || verb === "reject") {
      const replaces = { stale: " They replace values that changed after they were read.", overruled: " They replace people's answers." };
      const rivals = $$(".ink-choice > input", list()).length ? " Where a cell has several values, it takes the newest that matches, whichever is ticked." : "";
      const whole = Number(list().dataset.whole) ? ` Up to ${list().dataset.whole} of them create or delete a whole record.` : "";
      const doubts = on === "all" && verb === "approve" ? await call(`${list().dataset.unverified}?${listing({})}`) : {};
      if (doubts.error) return say(doubts.error, { trouble: true });
      const unverified = doubts.count ? ` It includes ${doubts.count.toLocaleString("en")} value${doubts.count === 1 ? "" : "s"} whose quote is not verified.` : "";
      const about = on === "all" ? `This covers every page of this listing, and nothing staged since.${verb === "approve" ? (replaces[list().dataset.status] ?? "") + unverified + whole + rivals : ""}` : "";
      const title = verb === "release" ? `Release the answers that overrule ${counted(count)}?` : `${label} ${counted(count)}?`;
      const given = await ask(title, about, { reason: verb === "reject", label });
      if (!given) return;
      body.set("reason", given.reason);
    }
    send(list().dataset.decide, body, targets);
  }

  function send(url, body, targets = []) {
    const after = items().slice(items().indexOf(targets.at(-1)) + 1)[0];
    for (const item of targets) item.classList.add("busy");
    if (targets.length) point(after ?? items().at(-1));
    enqueue(async () => conclude(await follow(await call(url, body)), targets));
  }

  function enqueue(work) {
    unanswered += 1;
    list().ariaBusy = "true";
    sending = sending.then(work).catch(reportError).then(async () => {
      if (unanswered === 1 && outdated) await refresh();
      if (--unanswered) return;
      list().ariaBusy = null;
      document.dispatchEvent(new CustomEvent("inkover:settled", { detail: last }));
    });
  }

  function conclude(answer, targets) {
    if (answer.undo) undoable.push(answer.undo);
    const extras = [];
    if (answer.receipt) extras.push(make("a", { href: answer.receipt, className: "ink-button small" }, "Receipt"));
    if (answer.undo) extras.push(make("button", { type: "button", className: "ink-button small", onclick: undo }, "Undo"));
    say(answer.error ?? answer.message, { trouble: Boolean(answer.error || answer.troubled), extras });
    const clean = !answer.error && !answer.troubled && answer.counts && targets.length && targets.every((item) => item.isConnected);
    if (clean) drop(targets, answer);
    else for (const item of targets) item.classList.remove("busy");
    outdated ||= !clean || !$(".ink-item");
    showSelection();
    last = { ...answer, wrote: answer.wrote || last.wrote };
  }

  function drop(targets, answer) {
    for (const item of targets) item.remove();
    for (const card of $$("[data-card]:not(:has(.ink-item))")) card.remove();
    for (const tag of $$("[data-count]")) tag.textContent = answer.counts[tag.dataset.count].toLocaleString("en");
    if (answer.findings) $("#ink-findings").innerHTML = answer.findings;
    list().dataset.total = Math.max(0, list().dataset.total - answer.gone);
    if ($("#ink-total")) $("#ink-total [data-total]").textContent = Number(list().dataset.total).toLocaleString("en");
    const groups = $("[data-groups]");
    if (groups) groups.textContent = (groups.dataset.groups -= targets.length).toLocaleString("en");
    current()?.scrollIntoView({ block: "nearest" });
  }

  async function refresh() {
    outdated = false;
    if (!$("#ink")) return;
    const [ids, index] = [current()?.dataset.ids, items().indexOf(current())];
    await load();
    if (!items().length && new URLSearchParams(location.search).has("after")) await load($(".ink-empty a").href, { remember: true });
    if (!$("dialog[open]")) point(items().find((item) => item.dataset.ids === ids) ?? items()[Math.max(0, Math.min(index, items().length - 1))]);
  }

  function undo() {
    enqueue(async () => {
      if (!undoable.length) return say("There is no decision of yours to undo.", { trouble: true });
      const before = new Set(items().map((item) => item.dataset.ids));
      conclude(await follow(await call(undoable.pop(), new URLSearchParams())), []);
      await refresh();
      point(items().find((item) => !before.has(item.dataset.ids)) ?? current());
    });
  }

  async function correct(item) {
    const fields = { verb: "correct", proposal: chosen(item).dataset.proposal };
    const answer = await call(`${list().dataset.editor}?${listing(fields)}`);
    if (answer.error) return say(answer.error, { trouble: true });
    $(".ink-editor")?.remove();
    item.insertAdjacentHTML("beforeend", answer.html);
    const form = $(".ink-editor", item);
    form.elements[0].focus();
    form.elements[0].select?.();
    form.onsubmit = (event) => {
      event.preventDefault();
      if (form.ariaBusy) return;
      form.ariaBusy = "true";
      const body = describe("correct", [item], listing(fields, new URLSearchParams(new FormData(form))));
      enqueue(async () => {
        const result = await call(list().dataset.decide, body);
        form.ariaBusy = null;
        if (result.code === "invalid") return Object.assign($("[role=alert]", form), { hidden: false, textContent: result.error });
        point(items()[items().indexOf(item) + 1] ?? items().at(-2));
        conclude(result, [item]);
      });
    };
  }

  function close() {
    $("dialog[open]")?.close();
    const editor = $(".ink-editor");
    if (editor) point(editor.closest(".ink-item"));
    editor?.remove();
  }

  const actions = {
    undo,
    close,
    correct: (button) => correct(button.closest(".ink-item")),
    help: () => $("#ink-help").showModal(),
    sample: (button) => {
      $("#ink-sample form").action = button.dataset.url;
      $("#ink-sample").showModal();
    },
  };
  document.addEventListener("click", (event) => {
    const [item, button] = [event.target.closest(".ink-item"), event.target.closest("[data-do]")];
    if (item) point(item, { focus: false });
    if (button) (actions[button.dataset.do] ?? (() => decide(button.dataset.do, button.dataset.on, button)))(button);
  });
  document.addEventListener("focusin", ({ target }) => target.closest(".ink-item") && point(target.closest(".ink-item"), { focus: false }));
  document.addEventListener("change", showSelection);

  function begin(event) {
    point(items()[0], { focus: false });
    if (event?.detail.moved) scrollTo(0, 0);
    showSelection();
  }
  document.addEventListener("inkover:loaded", begin);
  begin();

  return { items, current, selected, point, move, decide, undo, close, showSelection };
})();
