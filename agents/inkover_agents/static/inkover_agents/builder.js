// Keeps the draft beside the Builder's chat current.
addEventListener("DOMContentLoaded", () => {
  const { drafts, say, turns } = window.inkover;
  const side = document.getElementById("builder-draft");

  document.addEventListener("inkover:turn", ({ detail }) => {
    const { card, revision } = detail.page.getElementById("builder-draft")?.dataset ?? {};
    const shown = side?.querySelector(".draft-card")?.dataset;
    if (card && (card !== shown?.draft || revision !== shown.revision)) drafts.show(card, side);
  });
  // While the Builder works, the card may change just as Save is pressed.
  drafts.before = (action) => {
    if (action !== "save" || !turns.active()) return true;
    say("The Builder is still at work. Wait for it, or stop it, and then save.", { trouble: true });
    return false;
  };
  document.getElementById("builder-toggle")?.addEventListener("click", ({ target }) => {
    target.ariaPressed = document.getElementById("chat").classList.toggle("drafting");
  });
});
