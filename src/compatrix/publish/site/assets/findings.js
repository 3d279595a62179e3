// A finding is all the rows with one cause. The Findings page lists them.

/** Failures, the commonest first; then gaps; then passes. */
function findingsOf(rows, keyOf = (row) => row.message.cause) {
  const findings = [...groupBy(rows, keyOf).values()].map((own) => ({
    rows: own,
    outcome: own[0].outcome,
    text: own[0].message.text,
    known: own.every((row) => row.message.known),
    varies: own.some((row) => row.message.text !== own[0].message.text),
  }));
  const rank = ({ outcome }) => {
    if (FAILURES.has(outcome)) return 0;
    return { blocked: 2, pass: 3 }[outcome] ?? 1;
  };
  return findings.sort((a, b) => rank(a) - rank(b) || b.rows.length - a.rows.length);
}

const extent = (rows) => `${plural(rows.length, "check")} in ${plural(distinct(rows, (row) => row.cell).length, "cell")}`;

function findingCard(finding, ...more) {
  const [first] = finding.rows;
  const url = changed([["cause", finding.match ? "exact" : "same"], ["cell", first.cell.id], ["check", first.check.name]]);
  const operators = distinct(finding.rows, (row) => row.check.operator).filter(Boolean);
  const routes = distinct(finding.rows, (row) => row.check.route);
  return h(
    "article.card.finding",
    h("p.about", tag(finding.outcome), finding.known && knownTag(),
      h("span", [extent(finding.rows), listed(routes, 4), listed(operators, 4)].filter(Boolean).join(" · "))),
    h("a.cause", { href: url }, finding.text || "No cause was recorded"),
    finding.varies && !finding.match && h("p.soft.small", "The numbers or the wording differ between these checks."),
    versionList(finding.rows),
    more,
  );
}

/** Failing rows as lists of findings. Wrong numbers come first: nothing else warns of them. */
function failureSections(rows, size = 10) {
  const parts = [
    ["wrong", "Wrong numbers", "It ran with no error, and the result differs from the reference.", (row) => row.outcome === "mismatch"],
    ["errors", "Errors", "An exception, a crash or a timeout. A script that tests its own numbers is here too.", (row) => failed(row) && row.outcome !== "mismatch"],
  ];
  return parts.map(([id, title, intro, belongs]) => {
    const findings = findingsOf(rows.filter(belongs));
    if (!findings.length) return null;
    return Object.assign(section(`${title} (${findings.length})`, intro, paged(findings, findingCard, size)), { id });
  });
}

function findingsPage(params) {
  const filters = filtersOf("is.");
  const outcome = params.get("outcome") ?? "";
  const present = outcomes.filter((one) => one !== "pass" && table.rows.some((row) => row.outcome === one));
  const wanted = table.rows.filter((row) => (outcome ? row.outcome === outcome : failed(row)));
  const rows = select(filters, wanted);
  const names = [...varying.map((axis) => HAS + axis.name), "made with", "case", "route"];
  let body = failureSections(rows);
  if (!rows.length) body = nothingLeft("No finding has these values.", filters, wanted);
  else if (!failed(rows[0])) body = section(outcome, MEANINGS[outcome], paged(findingsOf(rows), findingCard));
  return [
    heading("Findings", "Checks that ended in the same way are one finding. A range covers the versions that were tried.", ["cell", "case", "route", "check"]),
    h(".controls.card", h(".fields",
      field("outcome", "outcome", [["", "any failure"], ...present], outcome),
      filterFields(names, filters, wanted))),
    body,
  ];
}
