// Every case, and one case across versions and across publications.

function casesPage(params) {
  if (params.has("name")) return casePage(params.get("name"), params);
  const counts = new Map(dimensions.get("case").values.map((name) => [name, new Counts()]));
  scan([], (_, check, outcome) => counts.get(check.case)?.add(outcome));
  const rows = [...counts].sort(([, a], [, b]) => b.failed - a.failed).map(([name, own]) => [
    h("a", { href: urlOf("cases", [["name", name]]) }, sign(own.state), name), bar(own), inWords(own),
  ]);
  return [
    heading("Cases", "Each case over the whole matrix. The case env is installing and importing a stack."),
    table(["Case", "Share", "Checks"], rows),
  ];
}

function casePage(name, params) {
  const filters = [["case", name]];
  const own = [...sumOf(filters).cells.keys()];
  if (!own.length) return [heading(name, "This publication has no such case.")];
  const choices = [...varying, ...axes].filter((axis) => valuesAmong(axis, own).length);
  const names = [...new Set(choices.map((axis) => axis.name))];
  const along = names.includes(params.get("along")) ? params.get("along") : names[0];
  const failures = findingsOf(filters, (outcome) => FAILED[outcome]);
  return [
    heading(name, `In ${plural(own.length, "stack")}.`),
    along && section("Across versions", null,
      h(".fields", labelled("Along", choice("Along", "along", names, along, (value) => go(changed([["along", value]]))))),
      grid("route", along, filters, false), legend()),
    failures.length > 0 && section("Failures", null, paged(failures, findingCard, 10)),
    section("History", "The case in each publication, the newest first.",
      later(site.changes, (publications) => caseHistory(name, publications))),
  ];
}

function caseHistory(name, publications) {
  const own = publications.filter((publication) => Object.hasOwn(publication.cases, name));
  const rows = own.map((publication) => {
    const [passed, failed, unrun] = publication.cases[name];
    const counts = { passed, failed, unrun, reason: "see its rows" };
    const news = publication.findings.filter((finding) => finding.cases.includes(name));
    return [
      date(publication.time), bar(counts), inWords(counts),
      news.map((finding) => h("div", `${site.kinds[finding.kind]}: ${transition(finding)}`,
        finding.moved.length > 0 && h("span.soft", ` (${listed(finding.moved, 3)})`))),
    ];
  });
  return table(["Published", "Share", "Checks", "Changes"], rows);
}
