// Every case, and one case across versions and across publications.

/** A table of names, the most often failing first. */
function countsTable(title, rowsByName, link) {
  const counted = [...rowsByName].map(([name, rows]) => {
    const counts = new Counts();
    for (const row of rows) counts.add(row.outcome, 1);
    return { name, counts };
  });
  counted.sort((a, b) => b.counts.failed - a.counts.failed || a.name.localeCompare(b.name));
  return plainTable([title, "Checks"], counted.map(({ name, counts }) => [
    [sign(counts.state), link(name)], h("span.tally", bar(counts), inWords(counts)),
  ]));
}

function casesPage(params) {
  if (params.has("name")) return casePage(params.get("name"), params);
  const described = (name) => [caseLink(name), h("span.summary", name === ENV ? "Installing and importing a cell." : SUMMARIES.get(name))];
  return [
    heading("Cases", "Each case over the whole matrix.", ["case", "check"]),
    countsTable("Case", groupBy(table.rows, caseOf), described),
  ];
}

/** The dimensions to draw `rows` by: those on which their failures depend, then any that vary. */
function tellingDimensions(rows, name) {
  const failures = rows.filter(failed);
  const choices = [...varying, dimensions.get("made with"), ...axes].filter((one) => valuesAmong(one, rows).length);
  const held = (one) => failures.filter((row) => one.of(row) != null).length;
  const deciding = new Set(findingsOf(failures).flatMap(({ finding }) => finding.where).filter(({ cases }) => cases.includes(name)).flatMap((where) => where.deciding));
  const score = (one) => [
    Number(deciding.has(one.name) && held(one) > 0),
    Number(valuesAmong(one, rows).length > 1 && (held(one) > 0 || !failures.length)),
    held(one),
    valuesAmong(one, rows).length,
  ];
  const scores = new Map(choices.map((one) => [one, score(one)]));
  const sorted = [...scores.keys()].sort((a, b) => scores.get(b).map((part, n) => part - scores.get(a)[n]).find(Boolean) ?? 0);
  const [first, second] = sorted;
  const paired = second && deciding.has(second.name) && placedIn(failures, first, second).length > 0;
  return { choices: sorted, pair: paired ? [first, second] : null };
}

function caseGrid(rows, filters, params) {
  const { choices, pair } = tellingDimensions(rows, filters[0][1]);
  if (!choices.length) return null;
  const route = dimensions.get("route");
  const asked = choices.find((one) => one.name === params.get("along"));
  const [down, across] = asked || !pair ? [route, asked ?? choices[0]] : pair;
  const options = choices.map((one) => one.name);
  if (pair) options.unshift(["", pair.map((one) => one.name).join(" × ")]);
  return section("Across versions", null,
    h(".fields", field("Along", "along", options, down === route ? across.name : "")),
    grid(down, across, rows, filters), leftOut(rows, down, across), legend());
}

function casePage(name, params) {
  const filters = [["case", name]];
  const rows = select(filters);
  if (!rows.length) return heading(name, "This publication has no such case.");
  const about = table.cases.get(name);
  const described = ([description]) => description.split("\n\n").slice(1).map((paragraph) => h("p.soft", paragraph));
  const doubt = "This is the case as it is today. The rows do not show that this very text gave them.";
  return [
    heading(name, `${SUMMARIES.get(name) ?? ""} ${extent(rows)}.`, ["cell", "route", "check"]),
    about && later(load(about.file), described),
    caseGrid(rows, filters, params),
    disagreementSection(rows), failureSections(rows, name),
    about && h("section", later(load(about.file), ([, source]) => copyable("Source", source, "source", !about.confirmed && doubt))),
    section("History", "The case in each publication, the newest first.",
      later(load(site.files.changes), (publications) => caseHistory(name, publications))),
  ];
}

function caseHistory(name, publications) {
  const own = publications.filter((publication) => Object.hasOwn(publication.cases, name));
  const rows = own.map((publication) => {
    const [passes, failures, unrun] = publication.cases[name];
    const counts = { passed: passes, failed: failures, unrun };
    const news = publication.findings.filter((finding) => finding.cases.includes(name));
    return [
      date(publication.time), h("span.tally", bar(counts), inWords(counts)),
      news.map((finding) => h("div", `${site.kinds[finding.kind]}: ${transition(finding)}`,
        finding.moved.length > 0 && h("span.soft", " (", more(finding.moved, 3), ")"))),
    ];
  });
  return plainTable(["Published", "Checks", "Changes"], rows);
}
