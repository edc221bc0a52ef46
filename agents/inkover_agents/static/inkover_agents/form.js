// The visual builder. Each edit goes to the server, which draws the form anew; this keeps the cursor where it was.
addEventListener("DOMContentLoaded", () => {
  const { call, say, drafts } = window.inkover;
  const form = document.getElementById("form"), status = document.getElementById("form-status");
  const waiting = new Map(), sent = new WeakMap(), refused = new Set();
  let timer, going = Promise.resolve(true), flying = 0, insist = false;

  const ticked = (control, key) => [...control.querySelectorAll("input")].filter((box) => box[key]).map((box) => box.value);
  const held = (control) => (control.matches("fieldset") ? ticked(control, "checked") : control.type === "checkbox" ? control.checked : control.value);
  function drawn(control) {
    if (control.matches("fieldset")) return ticked(control, "defaultChecked");
    if (control.matches("select")) return control.querySelector("[selected]")?.value;
    return control.type === "checkbox" ? control.defaultChecked : control.defaultValue;
  }
  const typable = (control) => control.matches("textarea, input[type=text], input[type=time]");

  function morph(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue !== fresh.nodeValue && (old.nodeValue = fresh.nodeValue));
    // What is being typed stays, and so does what was typed and refused.
    const keep = typable(old) && (refused.has(old.id) || (old === document.activeElement && (sent.has(old) || old.value !== old.defaultValue)));
    const typed = keep && old.value, chosen = fresh.value;
    for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && name !== "open" && name !== "style") old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    let place = old.firstChild;
    for (const child of [...fresh.childNodes]) {
      let match = place;
      while (child.id && match && match.id !== child.id) match = match.nextSibling;
      if (match?.nodeName !== child.nodeName || (match.id ?? "") !== (child.id ?? "")) {
        old.insertBefore(child, place);
        continue;
      }
      while (place !== match) place = [place.nextSibling, place.remove()][0];
      morph(match, child);
      place = match.nextSibling;
    }
    while (place) place = [place.nextSibling, place.remove()][0];
    if (old.type === "checkbox") old.checked = old.defaultChecked;
    else if (old.matches("input, textarea, select") && old.value !== (keep ? typed : chosen)) old.value = keep ? typed : chosen;
  }

  // A text that was merged with a change from elsewhere must show so, or the next key would undo that change.
  function catchUp(box) {
    if (!form.contains(box) || !typable(box) || refused.has(box.id) || sent.get(box) !== box.value) return;
    const { value: typed, defaultValue: merged, selectionEnd: at } = box;
    if (at === null || typed.trim() === merged.trim()) return;
    const caret = merged.startsWith(typed.slice(0, at)) ? at : Math.max(0, merged.length - typed.length + at);
    sent.set(box, (box.value = merged));
    box.setSelectionRange(caret, caret);
  }

  // Both changed the same words. The draft keeps the other text until the person has chosen; typing goes on in the dialog.
  async function choose(box, theirs) {
    const [dialog, shown, mine] = ["form-choice", "form-theirs", "form-mine"].map((id) => document.getElementById(id));
    shown.value = theirs;
    mine.value = box.value;
    mine.setSelectionRange(box.selectionStart, box.selectionEnd);
    for (dialog.returnValue = ""; !dialog.returnValue; ) {
      dialog.showModal();
      await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
    }
    box.value = dialog.returnValue === "mine" ? mine.value : theirs;
    note(box, 0, theirs);
  }

  // Gives whether the page now shows the draft with nothing in it that the person has not seen.
  async function send() {
    const edits = [...waiting.values()];
    waiting.clear();
    const answer = await call(form.dataset.url, new URLSearchParams({ edits: JSON.stringify(edits), revision: form.dataset.revision, insist: insist || "" }));
    form.ariaBusy = null;
    if (!answer.form) {
      for (const edit of edits) if (edit.value !== undefined) waiting.set(edit.id, { ...edit, value: (waiting.get(edit.id) ?? edit).value });
      status.textContent = "Your last change has not been kept yet.";
      say(answer.error, { trouble: true });
      return false;
    }
    for (const edit of edits) refused.delete(edit.id);
    for (const id of Object.keys(answer.refused)) refused.add(id);
    const overtaken = Object.entries(answer.theirs);
    for (const [id, theirs] of overtaken) await choose(document.getElementById(id), theirs);
    if (answer.behind && !overtaken.length) say("This draft was also changed elsewhere. It now shows as it is.", { trouble: true });
    // Edits that wait were made on the form as it stands, so that is redrawn only after them.
    if (!answer.behind) form.dataset.revision = answer.revision;
    if (!waiting.size) morph(form, document.createRange().createContextualFragment(answer.form).firstElementChild);
    if (!waiting.size && answer.behind) catchUp(document.activeElement);
    drafts.put(answer);
    if (!waiting.size) status.textContent = "Your draft is kept as you type.";
    return !answer.behind && !Object.keys(answer.refused).length;
  }

  function flush({ always = false } = {}) {
    clearTimeout(timer);
    const busy = flying++;
    going = going.then((fine) => (waiting.size || always ? send() : fine || !busy)).finally(() => flying--);
    return going;
  }

  // What the control showed before the edits that wait.
  const before = (control) => waiting.get(control.id)?.was ?? (flying && sent.has(control) ? sent.get(control) : drawn(control));

  function note(control, delay, was = before(control)) {
    waiting.set(control.id, control.matches("button") ? { id: control.id } : { id: control.id, value: held(control), was });
    if (typable(control)) sent.set(control, control.value);
    status.textContent = "Keeping your draft…";
    clearTimeout(timer);
    timer = setTimeout(flush, delay);
  }

  form.addEventListener("input", ({ target }) => typable(target) && target.type !== "time" && !target.closest(".settled") && note(target, 500));
  form.addEventListener("focusout", ({ target }) => sent.delete(target));
  form.addEventListener("change", ({ target }) => {
    const control = target.closest("[data-control]");
    if (!typable(control) || sent.get(control) !== control.value || waiting.has(control.id)) note(control, 0);
  });
  form.addEventListener("click", ({ target }) => {
    const button = target.closest("button[data-control]");
    if (!button || form.ariaBusy) return;
    form.ariaBusy = "true"; // Until it is redrawn, a second click could hit another item.
    note(button, 0);
  });
  form.addEventListener("beforeinput", (event) => form.ariaBusy && event.preventDefault());

  drafts.before = async (action) => {
    const wants = action === "save" || action === "try";
    insist ||= wants;
    const fine = await flush({ always: wants });
    if (action === "save" && document.querySelector(".draft-clash")) {
      say("Nothing was saved: someone else has changed this agent.", { trouble: true });
      return false;
    }
    if (!wants || !document.querySelector(".draft-problems")) return fine;
    (form.querySelector(".form-error") ?? document.querySelector(".draft-problems")).scrollIntoView({ block: "center" });
    form.querySelector("[aria-invalid]")?.focus({ preventScroll: true });
    return false;
  };
  document.addEventListener("inkover:draft", ({ detail }) => {
    if (detail.action === "save") return location.assign(detail.agent);
    if (detail.action === "try") document.querySelector(".draft-trial").scrollIntoView({ block: "nearest" });
    if (detail.action !== "leave_out" && detail.action !== "carry_over") return;
    form.dataset.revision = document.querySelector(".draft-card").dataset.revision;
    flush({ always: true });
  });
  document.addEventListener("visibilitychange", () => flush({ always: !document.hidden }));
  addEventListener("beforeunload", (event) => (waiting.size || document.querySelector("dialog[open]")) && event.preventDefault());
  document.querySelector("[data-confirm]").addEventListener("submit", (event) => confirm(event.target.dataset.confirm) || event.preventDefault());
});
