// A heading's button sorts its table by the cells' data-sort, best first; a second click reverses.
// Cells with no value stay at the bottom.
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.closest("th"), table = heading.closest("table");
    const was = heading.getAttribute("aria-sort");
    const descending = was ? was === "ascending" : "descending" in heading.dataset;
    const key = (row) => row.cells[heading.cellIndex].dataset.sort ?? "";
    const order = "text" in heading.dataset ? (a, b) => a.localeCompare(b) : (a, b) => a - b;
    const rows = [...table.tBodies[0].rows].sort((one, other) => {
      const a = key(one), b = key(other);
      return (a === "") - (b === "") || (descending ? order(b, a) : order(a, b));
    });
    table.tBodies[0].append(...rows);
    for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  });
}
