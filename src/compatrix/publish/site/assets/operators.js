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

/** The axes that can speak for a route: ONNX Runtime's verdict says nothing of the OpenVINO beside it. */
function sidesOf(route, rows) {
  const sides = varying.filter((axis) => valuesAmong(axis, rows).length);
  const needs = new Map(site.routeNeeds).get(route);
  const needed = sides.filter((axis) => needs.includes(axis.name));
  if (needed.length) return needed;
  return sides.length ? sides : [axes[0]];
}

function routeStrips(route, rows, filters) {
  const [routes, types] = [dimensions.get("route"), dimensions.get("type")];
  return h("article.card.route", h("h3", route), sidesOf(route, rows).map((axis) => {
    const own = rows.filter((row) => axis.of(row) != null);
    const differing = own.filter((row) => row.outcome === "mismatch");
    const wrong = valuesAmong(axis, differing.filter((row) => !row.message.outvoted));
    const disputed = valuesAmong(axis, differing.filter((row) => row.message.outvoted));
    const versions = (values) => `${axis.name} ${inRanges(values, valuesAmong(axis, own))}`;
    return [
      h("p.since", sinceWhen(own, axis)),
      wrong.length > 0 && h("p.wrong", sign("fail"), `wrong numbers on ${versions(wrong)}`),
      disputed.length > 0 && h("p.disputed", `On ${versions(disputed)}, a second implementation agrees with it against a test's stored outputs, so that test may be at fault.`),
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
