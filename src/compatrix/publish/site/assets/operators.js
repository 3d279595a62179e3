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

/** From which version of `axis` on every test passes. A version that left tests out is no pass. */
function sinceWhen(rows, axis) {
  const byValue = groupBy(rows, axis.of);
  const values = valuesAmong(axis, rows);
  let first = values.length;
  while (first > 0 && byValue.get(values[first - 1]).every(passed)) first--;
  if (first === 0) return `every test passes on each ${axis.name} tried, from ${values[0]}`;
  if (first < values.length) return `every test passes since ${axis.name} ${values[first]}`;
  return `on ${axis.name} ${values.at(-1)}, the newest tried: ${inWords(new Sum(byValue.get(values.at(-1))).checks)}`;
}

function routeStrips(route, rows, filters) {
  const [routes, types] = [dimensions.get("route"), dimensions.get("type")];
  const sides = varying.filter((axis) => valuesAmong(axis, rows).length);
  if (!sides.length) sides.push(axes[0]);
  return h("article.card.route", h("h3", route), sides.map((axis) => {
    const own = rows.filter((row) => axis.of(row) != null);
    const wrong = valuesAmong(axis, own.filter((row) => row.outcome === "mismatch"));
    return [
      h("p.since", sinceWhen(own, axis)),
      wrong.length > 0 && h("p.wrong", sign("fail"), `wrong numbers on ${axis.name} ${inRanges(wrong, valuesAmong(axis, own))}`),
      grid(routes, axis, own, filters),
      valuesAmong(types, own).length > 0 && grid(types, axis, own, [...filters, ["route", route]]),
    ];
  }));
}

function operatorPage(name) {
  const filters = [["operator", name]];
  const rows = select(filters);
  if (!rows.length) return heading(name, "No test of this operator has run. That is not a pass.");
  const byRoute = groupBy(rows, (row) => row.check.route);
  return [
    heading(name, [`${extent(rows)}, from `, joined(distinct(rows, caseOf).map(caseLink), ", "), ". Types are shown for the tests that name one."], ["route", "check"]),
    valuesAmong(dimensions.get("route"), rows).map((route) => routeStrips(route, byRoute.get(route), filters)),
    legend(),
    failureSections(rows),
  ];
}
