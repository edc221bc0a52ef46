// Moving from cell to cell, and a cell's dialog: its history and its editor.
(() => {
  const { say, call, load } = window.inkover;
  const dialog = document.getElementById("ink-cell");
  const table = () => document.querySelector(".ink-grid table");
  const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

  function enter(cell, focus = true) {
    if (cell?.tagName !== "TD") return;
    table().querySelector("td[tabindex='0']")?.setAttribute("tabindex", "-1");
    cell.tabIndex = 0;
    if (focus) cell.focus();
  }

  async function open(cell) {
    const place = { key: cell.parentElement.dataset.key, field: table().rows[0].cells[cell.cellIndex].dataset.field };
    const [row, column] = [cell.parentElement.rowIndex, cell.cellIndex];
    enter(cell);
    const opened = await call(`${table().dataset.cell}?${new URLSearchParams(place)}`);
    if (opened.error) return say(opened.error, { trouble: true });
    dialog.innerHTML = opened.html;
    dialog.showModal();
    const form = dialog.querySelector("form");
    form?.elements[0].focus();
    form?.elements[0].select?.();

    async function save(fields) {
      const answer = await call(table().dataset.save, new URLSearchParams([...fields, ...Object.entries({ ...place, seen: opened.seen })]));
      if (answer.error && form) return Object.assign(form.querySelector("[role=alert]"), { hidden: false, textContent: answer.error });
      dialog.close();
      const scrolled = table().parentElement.scrollLeft;
      await load();
      table()?.parentElement.scrollTo(scrolled, 0);
      enter(table()?.rows[row]?.cells[column]);
      say(answer.error ?? answer.message, { trouble: Boolean(answer.error) });
    }
    dialog.onsubmit = (event) => {
      event.preventDefault();
      save(new FormData(form));
    };
    dialog.onclick = ({ target }) => {
      if (target.dataset.do === "close") dialog.close();
      if (target.dataset.do === "release") save([["release", "1"]]);
    };
  }

  document.addEventListener("click", ({ target }) => target.closest(".ink-grid td") && open(target.closest("td")));
  document.addEventListener("keydown", (event) => {
    const cell = event.target.closest(".ink-grid td");
    if (!cell || event.altKey || !(event.key === "Enter" || event.key in STEPS)) return;
    event.preventDefault();
    if (event.key === "Enter") return open(cell);
    const [down, right] = STEPS[event.key];
    enter(table().rows[cell.parentElement.rowIndex + down]?.cells[cell.cellIndex + right]);
  });
  const begin = () => enter(table()?.querySelector("td"), false);
  document.addEventListener("inkover:loaded", begin);
  begin();
})();
