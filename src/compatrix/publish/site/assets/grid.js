// A grid of any two dimensions, and the page that lets the reader choose them.

const MAX_SQUARES = 10000;

function shade({ state, checks, installs }) {
  if (state !== "fail") return state;
  const failures = checks.failed + installs.failed;
  const share = failures / (failures + checks.passed);
  return site.shades.find(([least]) => share >= least)[1];
}

function square(sum, name, url, detailed) {
  // That it installed goes without saying.
  const lines = sum.answered.filter(([question, counts]) => question !== "install" || counts.state !== "pass");
  const label = [
    `${name}: ${sum.words}`,
    ...lines.map(([question, counts]) => `${question}: ${inWords(counts)}`),
    sum.refusal?.sentence,
    sum.lifted && "declared pins lifted",
    sum.emulated && "emulated",
  ].filter(Boolean).join("\n");
  let body = h("span", sign(sum.state), sum.words + sum.marks);
  if (detailed && sum.state !== "gap" && lines.length) {
    const line = (state, title, words) => h(`span.line.${state}`, sign(state), h("span", title), h("span.count", words));
    body = [
      lines.map(([question, counts]) => line(counts.state, question, counts.words)),
      sum.disagreeing > 0 && line("refused", "outputs", "cells disagree"),
      sum.refusal && line("refused", "default", sum.refusal.words),
      sum.marks && h("span.marks", sum.marks),
    ];
  }
  return h(`a.square.${shade(sum)}`, { href: url, title: label, "aria-label": label, "data-state": sum.state }, body);
}

const placedIn = (rows, down, across) => rows.filter((row) => down.of(row) != null && across.of(row) != null);

/** `rows` are those that `filters` chose. A detailed square has a line for each question. */
function grid(down, across, rows, filters, detailed = false) {
  const placed = placedIn(rows, down, across);
  const [sides, heads] = [valuesAmong(down, placed), valuesAmong(across, placed)];
  if (sides.length * heads.length > MAX_SQUARES) return empty("This grid is too large to draw. Set a filter.");
  const squares = new Map();
  for (const [side, own] of byValue(down, placed)) squares.set(side, byValue(across, own));
  const element = layout(down.name, across.name, sides, heads, (side, head) => {
    const own = squares.get(side).get(head);
    if (!own) return null;
    const asked = [...filters, [down.name, side], [across.name, head]];
    return square(new Sum(own, asked), `${down.name} ${side}, ${across.name} ${head}`, sheetUrl(asked), detailed);
  });
  element.classList.toggle("detailed", detailed);
  element.classList.toggle("crowded", !detailed && heads.length > 12);
  return element;
}

/** Says what became of the rows that have no square. */
function leftOut(rows, down, across) {
  const outside = rows.filter((row) => down.of(row) == null || across.of(row) == null);
  const lacking = [down, across].filter((one) => outside.some((row) => one.of(row) == null)).map((one) => one.name);
  const { checks } = new Sum(outside);
  return checks.total > 0 && h("p.soft.small", `Checks that name no ${lacking.join(" or no ")} are not in this grid: ${inWords(checks)}.`);
}

function legend() {
  const entry = (state, text) => h("li", sign(state), text);
  return h(
    "ul.legend",
    entry("pass", "every check passed"),
    entry("partial", "none failed, and the rest did not run"),
    entry("fail", "some failed; the redder, the more"),
    site.disagreements > 0 && entry("refused", "none failed, but cells disagree on a model's outputs"),
    REFUSALS.size > 0 && entry("refused", "none failed, but the runtime refuses what this onnx writes by default"),
    entry("gap", "nothing ran, and why"),
    h("li", "· not in the matrix"),
    places.some((place) => place.lifted) && h("li", "* installed against the packages' own version pins"),
    places.some((place) => place.emulated) && h("li", "† under emulation"),
  );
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
  return scrolling(element, columns.length);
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

function gridPage(params) {
  const names = [...dimensions.keys()].filter((name) => dimensions.get(name).values.length);
  const [first, second] = site.grids[0] ?? [];
  const down = dimensions.get([params.get("down"), first, "case"].find((name) => names.includes(name)));
  const across = dimensions.get([params.get("across"), second, first, "route"].find((name) => names.includes(name) && name !== down.name));
  const filters = filtersOf("is.");
  const set = (newDown, newAcross) => go(changed([
    ["down", newDown], ["across", newAcross], [`is.${newDown}`, ""], [`is.${newAcross}`, ""],
  ]));
  const placeable = placedIn(table.rows, down, across);
  const rows = select(filters, placeable);
  const others = names.filter((name) => ![down.name, across.name].includes(name) && valuesAmong(dimensions.get(name), placeable).length > 1);
  // With one question besides `install`, a line for each would only say the same at more length.
  const detailed = new Sum(rows).answered.length > 2;
  let body = [
    whatRan(casesRun(rows)), grid(down, across, rows, filters, detailed), leftOut(select(filters), down, across),
    legend(), detailed && questionLegend(),
  ];
  if (!placeable.length) body = empty(`No cell has both ${down.name} and ${across.name}. `, pairsThatExist());
  else if (!rows.length) body = nothingLeft("No check has these values together.", filters, placeable);
  return [
    heading(`${down.name} × ${across.name}`, "Each square sums up the checks with its two values. Open one for the cause, the log and the commands.", ["cell", "case", "route", "check"]),
    h(".controls.card",
      h(".fields.chosen",
        labelled("Rows", choice("Rows", "down", names, down.name, (name) => set(name, name === across.name ? down.name : across.name))),
        labelled("Columns", choice("Columns", "across", names, across.name, (name) => set(name === down.name ? across.name : down.name, name)))),
      h(".fields", filterFields(others, filters, placeable))),
    body,
  ];
}

const questionLegend = () => h("ul.legend", questions.map((question) => h("li", h("b", question), `: ${QUESTIONS[question]}`)));

const mainGridLink = ([down, across, ownAxes]) => h("a", { href: urlOf("grid", [["down", down], ["across", across], ["is.axes", ownAxes]]) }, `${down} × ${across}`);
const casesRun = (rows) => distinct(rows.filter((row) => hasVerdict(row) && row.check.case && !isMeasurement(row)), caseOf).sort();
const pairsThatExist = () => ["These have checks: ", joined(site.grids.map(mainGridLink), " · ")];
