// Fills in the panel for the open step. The details are parsed only when the first is opened.
let details;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function tableOf({ title, headers, labels, rows }) {
  const row = tag => cells => element("tr", {}, ...cells.map((text, at) => element(tag, { className: at < labels ? "" : "figure" }, text)));
  const table = element("table", {}, element("thead", {}, row("th")(headers)), element("tbody", {}, ...rows.map(row("td"))));
  return [element("h3", {}, title), element("div", { className: "scroll" }, table)];
}

function showDetail(index) {
  byId("detail").hidden = index === null;
  if (index === null) return;
  details ??= JSON.parse(byId("details").textContent);
  const { title, remark, tables, listings } = details[index];
  byId("detail-title").textContent = title;
  const listed = listings.map(([heading, text], at) =>
    element("details", { open: at === 0 }, element("summary", {}, heading), element("pre", {}, text)));
  byId("detail-body").replaceChildren(element("p", {}, remark), ...tables.flatMap(tableOf), ...listed);
  byId("previous").disabled = index === 0;
  byId("next").disabled = index === steps.length - 1;
}
