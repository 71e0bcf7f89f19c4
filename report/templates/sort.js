for (const header of document.querySelectorAll("th")) {
  header.onclick = () => {
    const numeric = header.classList.contains("figure");
    const descending = header.ariaSort ? header.ariaSort === "ascending" : numeric;
    for (const other of header.parentNode.children) other.ariaSort = null;
    header.ariaSort = descending ? "descending" : "ascending";
    const body = header.closest("table").tBodies[0];
    const figure = text => parseFloat(text.replaceAll(",", "")) || 0;
    const compare = numeric ? (a, b) => figure(a) - figure(b) : new Intl.Collator("en", { numeric: true }).compare;
    const rows = [...body.rows].map(row => [row.cells[header.cellIndex].textContent, row]);
    rows.sort(([a], [b]) => (descending ? compare(b, a) : compare(a, b)));
    for (const [, row] of rows) body.append(row);
  };
}
