// On a host's change form, a decision changes the record under the form. Reload it, unless that would lose typing.
(() => {
  const form = document.querySelector("[name=_inkover_version]").form;
  let edited = Boolean(document.querySelector(".errornote"));
  form.addEventListener("input", () => (edited = true));
  document.addEventListener("inkover:settled", ({ detail: answer }) => {
    if (answer.error || !answer.wrote) return;
    if (edited) return window.inkover.say(`${answer.message} The form below is now out of date: copy what you typed, and open the record again.`, { trouble: true });
    sessionStorage.inkoverTold = answer.message;
    location.reload();
  });
  if (sessionStorage.inkoverTold) window.inkover.say(sessionStorage.inkoverTold);
  delete sessionStorage.inkoverTold;
})();
