
// Searching, filtering and sorting the rows of a table. Without this, the table is simply whole.
(() => {
  for (const controls of document.querySelectorAll(".controls[data-for]")) {
    const rows = [...document.getElementById(controls.dataset.for).tBodies[0].rows];
    const narrow = () => {
      const words = controls.querySelector("input").value.toLowerCase().split(/\s+/);
      const chosen = [...controls.querySelectorAll("select")].filter((each) => each.value);
      for (const row of rows) {
        const text = row.textContent.toLowerCase();
        row.hidden = !(
          words.every((word) => text.includes(word)) &&
          chosen.every((each) => row.dataset[each.name].split(" ").includes(each.value))
        );
      }
      const shown = rows.filter((row) => !row.hidden).length;
      controls.querySelector("output").value = shown < rows.length ? `${shown} of ${rows.length}` : "";
    };
    controls.addEventListener("input", narrow);
    addEventListener("pageshow", narrow);
    controls.hidden = false;
  }

  const collator = new Intl.Collator("en", { numeric: true });
  const keyOf = (cell) => cell.dataset.order ?? cell.textContent.trim();
  const compare = (a, b) => (Number.isNaN(a - b) ? collator.compare(a, b) : a - b);

  function sortBy(heading) {
    const rising = heading.getAttribute("aria-sort") !== "ascending";
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const keyed = [...body.rows].map((row) => [keyOf(row.cells[heading.cellIndex]), row]);
    // Empty cells come last in either direction.
    keyed.sort(([a], [b]) => (a === "") - (b === "") || (rising ? compare(a, b) : compare(b, a)));
    body.append(...keyed.map(([, row]) => row));
  }

  for (const heading of document.querySelectorAll("table.sortable th")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
})();

// Following a served ledger. A page reloads itself unless the reader is in the middle of something.
(() => {
  const { version, root } = document.body.dataset;
  if (!version) return;
  const news = document.getElementById("news");

  function isInUse() {
    const typed = [...document.querySelectorAll("input, select")].some((each) => each.value);
    const opened = document.querySelector("aside:target, [aria-sort], main details[open]:not(.verdict > *)");
    return typed || opened || !getSelection().isCollapsed;
  }

  function tell(sentence, offersReload) {
    news.textContent = sentence;
    if (offersReload) {
      const link = Object.assign(document.createElement("a"), { href: "", textContent: "Reload" });
      news.append(" ", link);
    }
    news.hidden = !sentence;
  }

  async function look() {
    try {
      const state = await (await fetch(`${root}state.json`)).json();
      if (state.version === version) {
        tell(state.checking ? "The ledger has changed. Checking it…" : "", false);
      } else if (document.body.classList.contains("follows") && !isInUse()) {
        location.reload();
      } else {
        tell("The ledger has changed.", true);
      }
    } catch {
      tell("The viewer has stopped, so this page is no longer kept up to date.", false);
    }
  }

  async function follow() {
    if (!document.hidden) await look();
    setTimeout(follow, 3000);
  }
  setTimeout(follow, 1500);
})();
