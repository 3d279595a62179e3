// A grid of any two dimensions, and the page that lets the reader choose them.

const MAX_SQUARES = 10000;

function shade({ state, failed, passed }) {
  if (state !== "fail") return state;
  const share = failed / (failed + passed);
  return share < 0.05 ? "few" : share < 0.25 ? "some" : "many";
}

function square(sum, name, url, detailed) {
  const marks = (sum.lifted ? "*" : "") + (sum.emulated ? "†" : "");
  const lines = questions.map((question, position) => [question, sum.answers[position]]).filter(
    // That it installed goes without saying, unless there is nothing else to say.
    ([question, counts]) => counts.total > 0 &&
      (question !== "install" || counts.state !== "pass" || counts.total === sum.all.total),
  );
  const label = [
    `${name}: ${inWords(sum.all)}`,
    ...lines.map(([question, counts]) => `${question}: ${inWords(counts)}`),
    sum.lifted && "declared pins lifted",
    sum.emulated && "emulated",
  ].filter(Boolean).join(".\n");
  const state = sum.all.state;
  const body = detailed && state !== "gap"
    ? [lines.map(([question, counts]) => h(
      `span.line.${counts.state}`, sign(counts.state), h("span", question), h("span.count", inShort(counts)),
    )), marks && h("span.marks", marks)]
    : [sign(state), inShort(sum.all) + marks];
  const options = { href: url, title: label, "aria-label": label, "data-state": state };
  return h(`a.square.${shade(sum.all)}`, options, body);
}

function grid(downName, acrossName, filters, detailed) {
  const [down, across] = [dimensions.get(downName), dimensions.get(acrossName)];
  const sums = new Map();
  const seen = new Set();
  const outside = new Counts();
  const byCell = down.ofCell && across.ofCell;
  let last = null;
  scan(filters, (cell, check, outcome, message, lifted) => {
    // A cell's hits come together, and mostly belong to one square.
    if (byCell && last?.lastCell === cell) return last.add(cell, check, outcome, message, lifted);
    const row = down.of(cell, check);
    const column = across.of(cell, check);
    if (row == null || column == null) return outside.add(outcome);
    let line = sums.get(row);
    if (!line) sums.set(row, (line = new Map()));
    let sum = line.get(column);
    if (!sum) {
      line.set(column, (sum = new Sum()));
      seen.add(column);
    }
    sum.add(cell, check, outcome, message, lifted);
    last = sum;
  });
  const rows = down.values.filter((value) => sums.has(value));
  const columns = across.values.filter((value) => seen.has(value));
  if (!rows.length) return empty("No check has these values together.");
  if (rows.length * columns.length > MAX_SQUARES) return empty("This grid is too large to draw. Set a filter.");
  const element = layout(downName, acrossName, rows, columns, (row, column) => {
    const sum = sums.get(row).get(column);
    const url = sheetUrl([...filters, [downName, row], [acrossName, column]]);
    return sum && square(sum, `${downName} ${row}, ${acrossName} ${column}`, url, detailed);
  });
  element.classList.toggle("detailed", detailed);
  const note = `Checks with no ${downName} or no ${acrossName} are not in this grid: ${inWords(outside)}.`;
  return [element, detailed && outside.total > 0 && h("p.soft.small", note)];
}

/** The table is one stop for the Tab key, and the arrow keys move within it. */
function layout(downName, acrossName, rows, columns, make) {
  const element = h(
    "table.grid",
    { "aria-label": `${downName} against ${acrossName}`, onkeydown: moveInGrid },
    h("thead",
      h("tr", h("td"), h("th.axis", { colspan: columns.length, scope: "colgroup" }, h("span", acrossName))),
      h("tr", h("th.axis.down", { scope: "col" }, downName), columns.map((column) => h("th", { scope: "col" }, column)))),
    h("tbody", rows.map((row) => h(
      "tr",
      h("th", { scope: "row" }, row),
      columns.map((column) => h("td", make(row, column) ?? h("span.absent", { title: "not in the matrix" }, "·"))),
    ))),
  );
  element.style.setProperty("--columns", columns.length);
  element.querySelectorAll("a").forEach((link, position) => { link.tabIndex = position ? -1 : 0; });
  return h(".scroll", element);
}

function moveInGrid(event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from || event.altKey || event.metaKey) return;
  event.preventDefault();
  const links = [...event.currentTarget.querySelectorAll("a")];
  // Left and right go on into the next row, so that a square with no neighbour can be reached.
  const line = step[1] ? links : links.filter((link) => link.parentElement.cellIndex === from.cellIndex);
  const next = line[line.indexOf(event.target) + step[0] + step[1]];
  if (!next) return;
  [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
}

function filterFields(filters, except) {
  const current = new Map(filters);
  return [...dimensions.values()]
    .filter(({ name, values }) => current.has(name) || (values.length > 1 && !except.includes(name)))
    .map(({ name, values }) => labelled(name, choice(
      name, `is.${name}`, [["", "all"], ...values], current.get(name) ?? "",
      (value) => go(changed([[`is.${name}`, value]])),
    )));
}

function gridPage(params) {
  const names = [...dimensions.keys()];
  const [first, second] = site.pairs[0] ?? ["case", "route"];
  const down = dimensions.has(params.get("down")) ? params.get("down") : first;
  const across = [params.get("across"), second, first].find((name) => dimensions.has(name) && name !== down);
  const filters = filtersOf("is.");
  const set = (newDown, newAcross) => go(changed([
    ["down", newDown], ["across", newAcross], [`is.${newDown}`, ""], [`is.${newAcross}`, ""],
  ]));
  return [
    heading(`${down} × ${across}`, "Each square sums up every check with its two values. Open one for the cause, the log and the commands."),
    h(".controls.card",
      h(".fields.chosen",
        labelled("Rows", choice("Rows", "down", names, down, (name) => set(name, name === across ? down : across))),
        labelled("Columns", choice("Columns", "across", names, across, (name) => set(name === down ? across : down, name)))),
      h(".fields", filterFields(filters, [down, across]))),
    grid(down, across, filters, true),
    legend(),
  ];
}
