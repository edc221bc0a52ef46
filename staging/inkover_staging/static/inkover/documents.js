// The upload form: asks for a collection or a key, and says before sending when there is too much for one request.
(() => {
  const form = document.getElementById("ink-documents");
  if (!form) return;
  const { file, dataset, collection, key } = form.elements;

  function update() {
    for (const [input, wanted] of [[collection, !dataset.value], [key, Boolean(dataset.value)]]) {
      Object.assign(input, { required: wanted, disabled: !wanted });
      input.parentElement.hidden = !wanted;
    }
    const [most, bytes] = [Number(form.dataset.files), Number(form.dataset.bytes)];
    const over = file.files.length > most || [...file.files].reduce((sum, one) => sum + one.size, 0) > bytes;
    file.setCustomValidity(over ? `Choose at most ${most} files, and ${bytes / 1e6} MB, at a time.` : "");
  }

  form.addEventListener("change", update);
  form.addEventListener("submit", () => (form.ariaBusy = "true"));
  addEventListener("pageshow", () => (form.ariaBusy = null));
  update();
})();
