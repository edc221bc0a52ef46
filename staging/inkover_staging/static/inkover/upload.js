// Previews a file whenever the way to read it changes, and sends it whole at the end.
(() => {
  const START = 8 << 20;
  const form = document.getElementById("ink-upload");
  const [fault, preview, finish, working] = ["fault", "preview", "finish", "working"].map((id) => document.getElementById(`ink-${id}`));
  const field = (name) => form.elements.namedItem(name);
  let columns = [];
  let latest = 0;

  function complain(message) {
    fault.hidden = !message;
    fault.textContent = message ?? "";
    if (message?.includes("“")) form.querySelector("details").open ||= /“(Header line|Delimiter|Encoding)”/.test(message);
  }

  function offerSheets(sheets, chosen) {
    field("sheet").replaceChildren(...sheets.map((name) => new Option(name, name, false, name === chosen)));
    field("sheet").parentElement.hidden = sheets.length < 2;
  }

  function takeFile(file) {
    offerSheets([]);
    if (field("name")) field("name").value = file.name.replace(/\.\w+$/, "").normalize("NFD").replace(/\p{M}/gu, "").replace(/[^-\w]+/g, "-").slice(0, 100);
    const exported = file.name.match(/-export-(\d+)/)?.[1];
    if (field("export")) field("export").selectedIndex = Math.max(0, [...field("export").options].findIndex((one) => one.value === exported));
  }

  async function show() {
    const [file] = field("file").files;
    const mine = ++latest;
    preview.replaceChildren();
    finish.hidden = true;
    form.ariaBusy = null;
    if (!file) return complain();
    if (file.size > form.dataset.limit) return complain(`The file is larger than the limit of ${(form.dataset.limit / 1e6).toLocaleString("en")} MB.`);
    const body = new FormData(form);
    if (file.size > START && (await file.slice(0, 2).text()) !== "PK") {
      body.set("file", file.slice(0, START), file.name);
      body.set("partial", "1");
    }
    form.ariaBusy = "true";
    const answer = await inkover.call(form.dataset.preview, body);
    if (mine !== latest) return;
    form.ariaBusy = null;
    if (answer.sheets) offerSheets(answer.sheets, answer.sheet);
    if (answer.error && answer.sheets && !body.get("sheet")) return show();
    complain(answer.error);
    if (answer.error) return;
    preview.innerHTML = answer.html;
    columns = answer.columns;
    field("key")?.replaceChildren(new Option("None: number the records", ""), ...columns.map((name) => new Option(name, name)));
    finish.hidden = false;
  }

  form.addEventListener("change", ({ target }) => {
    if (target.type === "file" && target.files.length) takeFile(target.files[0]);
    if (target.matches("[data-rereads]")) show();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (finish.hidden || form.ariaBusy) return;
    const body = new FormData(form);
    const types = [...preview.querySelectorAll("[data-type]")].map((select, place) => [columns[place], select.value]);
    body.set("types", JSON.stringify(Object.fromEntries(types)));
    form.ariaBusy = "true";
    complain();
    const answer = await inkover.follow(await inkover.call(location.pathname, body), (text) => (working.textContent = text));
    working.textContent = "";
    if (answer.next) return location.assign(answer.next);
    form.ariaBusy = null;
    complain(answer.error);
    fault.scrollIntoView({ block: "nearest" });
  });
  // A file may have been chosen before this script arrived, or kept by the browser across a reload.
  if (field("file").files.length) field("file").dispatchEvent(new Event("change", { bubbles: true }));
})();
