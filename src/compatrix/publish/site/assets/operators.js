// Can I use this operator? A page for each, made from the items of the operator suites.

const operatorLink = (name) => h("a", { href: urlOf("operators", [["name", name]]) }, name);

function operatorsPage(params) {
  if (params.has("name")) return operatorPage(params.get("name"));
  const rows = table.rows.filter((row) => row.check.operator);
  return [
    heading("Operators", "Each operator's tests, on every runtime and exporter. The search box finds one by name.", ["check"]),
    rows.length ? countsTable("Operator", groupBy(rows, (row) => row.check.operator), operatorLink) : empty("No operator suite has run."),
  ];
}

/** What publish/site/operators.py says of one route along one axis. */
function routeCard({ route, axis: axisName, lines, wrong, disputed }, rows, filters) {
  const [axis, types] = [dimensions.get(axisName), dimensions.get("type")];
  const type = new Map(filters).get("type");
  const own = rows.filter((row) => row.check.route === route && axis.of(row) != null);
  if (!own.length) return null;
  const typeName = (names) => (names.length > 1 ? `(${names.join(", ")})` : names[0] ?? "no type named");
  const line = ([maker, opset, state, sentence, every]) => {
    const shown = every.filter((names) => !type || names.includes(type));
    return shown.length > 0 && h("li",
      h("span.tests", h("b", [maker && `made with ${maker}`, opset].filter(Boolean).join(", "), " "), more(shown, 8, typeName)),
      h("span", sign(state), h("span.since", sentence)));
  };
  return h(
    "article.card.route", h("h3", route),
    h("ul.lines", lines.map(line)),
    !type && wrong !== "" && h("p.wrong", sign("fail"), `wrong numbers on ${axisName} ${wrong}`),
    !type && disputed !== "" && h("p.disputed", `On ${axisName} ${disputed}, a second implementation agrees with it against a test's stored outputs, so that test may be at fault.`),
    grid(dimensions.get("route"), axis, own, filters),
    !type && valuesAmong(types, own).length > 0 && folded("By type", () => grid(types, axis, own, [...filters, ["route", route]])),
  );
}

function operatorPage(name) {
  const all = select([["operator", name]]);
  if (!all.length) return heading(name, "No test of this operator has run. That is not a pass.");
  const filters = filtersOf("is.").filter(([key]) => key === "type");
  const rows = select(filters, all);
  const cards = (operators) => new Map(operators).get(name).map((one) => routeCard(one, rows, [["operator", name], ...filters]));
  return [
    heading(name, [`${extent(all)}, from `, joined(distinct(all, caseOf).map(caseLink), ", "), ". A line with no opset is of tests that each have their own."], ["route", "check"]),
    h(".fields", filterFields(["type"], filters, all)),
    rows.length ? later(load(site.files.operators), cards) : nothingLeft("No test of it names this type. That is not a pass.", filters, all),
    legend(),
    failureSections(rows),
  ];
}
