// A heading sorts its column one way, then the other, and then restores the first order.
const collate = new Intl.Collator("en", { numeric: true }).compare;
for (const table of document.querySelectorAll("table")) {
  const rows = [...table.tBodies[0].rows];
  for (const header of table.tHead.rows[0].cells) {
    header.onclick = () => {
      const isFigure = header.classList.contains("figure");
      const orders = isFigure ? ["descending", "ascending"] : ["ascending", "descending"];
      const order = orders[orders.indexOf(header.ariaSort) + 1] ?? null;
      for (const other of header.parentNode.children) other.ariaSort = other === header ? order : null;
      const keyed = rows.map(row => {
        const { textContent: text, dataset } = row.cells[header.cellIndex];
        const key = dataset.key ? Number(dataset.key) : isFigure ? parseFloat(text.replaceAll(",", "")) : text;
        // What is not a result stays last, whichever way the others go.
        return { row, key, isLast: Number.isNaN(key) || (isFigure && "unranked" in row.dataset) };
      });
      const compare = (a, b) => (typeof a === "number" ? a - b : collate(a, b)) * (order === "ascending" ? 1 : -1);
      if (order) keyed.sort((a, b) => (a.isLast || b.isLast ? a.isLast - b.isLast : compare(a.key, b.key)));
      for (const { row } of keyed) table.tBodies[0].append(row);
    };
  }
}
