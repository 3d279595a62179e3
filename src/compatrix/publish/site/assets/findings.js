// The findings that publish/findings.py worked out, and the page that lists them.

/** The findings that some rows are in, the most urgent first, each with those rows. */
function findingsOf(rows, pick = (row) => row.ending.part?.whole) {
  const found = [...groupBy(rows, pick)].map(([finding, own]) => ({ finding, rows: own }));
  const rank = ({ finding }) => finding?.whole.number ?? findings.length;
  return found.sort((a, b) => rank(a) - rank(b));
}

const extent = (rows) => `${plural(rows.length, "check")} in ${plural(distinct(rows, (row) => row.cell).length, "cell")}`;
const findingUrl = ({ number, whole, evidence }) => changed([
  ["cause", number === whole.number ? "same" : "exact"], ["cell", evidence[0]], ["check", evidence[1]],
]);

/** `name` leaves only what is said of one case. */
function versionList(finding, name) {
  const said = finding.where.filter(({ cases }) => !name || cases.includes(name));
  return h(".versions", more(said, 6, ({ texts, cases }) => h(
    "div",
    h("ul", more(texts, 8, (text) => h("li", text), null)),
    !name && h("p.soft.small", "in ", more(cases, 6, caseLink)),
  ), null));
}

function moveList({ moves }) {
  if (!moves.length) return h("p.soft.small", "The rows show no move to advise.");
  const item = ([text, notes, evidence]) => h("li", h("a", { href: checkUrl(evidence) }, sign("pass"), text), h("span.soft", notes.join(" · ")));
  return [h("h4", "The same check passes with"), h("ul.moves", more(moves, 4, item, null))];
}

function subjectOf({ subject, operators }) {
  if (operators.length) return h("h3.subject", operatorLink(subject));
  const [name, item] = subject.split(/::(.*)/s);
  return [h("h3.subject", caseLink(name), item && ` ${item}`), !item && h("p.soft", SUMMARIES.get(name))];
}

const argumentList = ([sentence, ...calls]) => [h("p.arguments", sentence), h("ul.calls", more(calls, 3, (call) => h("li", h("code", call)), null))];

/** `rows` are those of its rows that the reader has chosen. `name` is the case that they are about. */
function findingCard({ finding, rows, name, advised = true }) {
  const { count, cells: cellCount, parts } = finding;
  const whole = `${plural(count, "check")} in ${plural(cellCount, "cell")}`;
  const partItem = (part) => h("li", h("a.cause", { href: findingUrl(part) }, part.text), versionList(part));
  return h(
    "article.card.finding",
    finding.subject && subjectOf(finding) || null,
    h("p.about", tag(finding.outcome), finding.known && knownTag(), finding.disputed && h("span.tag", "the test may be at fault"),
      h("span", rows && rows.length < count ? `${number(rows.length)} here, of ${whole}` : whole, " · ", more(finding.routes, 4),
        !finding.subject && finding.operators.length > 0 && [" · ", more(finding.operators, 4, operatorLink)])),
    h("a.cause", { href: findingUrl(finding) }, finding.text || "No cause was recorded"),
    versionList(finding, name),
    finding.arguments?.map(argumentList),
    parts.length > 0 && folded(`Each of its ${parts.length} wordings`, () => h("ul.parts", more(parts, 20, (one) => partItem(findings[one]), null))),
    advised ? finding.moves && moveList(finding) : h("p", h("span.tag", "loose match")),
  );
}

/** Failing rows as lists of findings. Wrong numbers come first: nothing else warns of them. */
function failureSections(rows, name) {
  const parts = [
    ["wrong", "Wrong numbers", "It ran with no error, and the result differs from the reference. The worst come first.", (row) => row.outcome === "mismatch"],
    ["errors", "Errors", "An exception, a crash or a timeout, the commonest first. A script that tests its own numbers is here too.", (row) => failed(row) && row.outcome !== "mismatch"],
  ];
  return parts.map(([id, title, intro, belongs]) => {
    const found = findingsOf(rows.filter(belongs));
    if (!found.length) return null;
    return withId(id, section(`${title} (${number(found.length)})`, intro, paged(found, (one) => findingCard({ ...one, name }), 10)));
  });
}

const disagreementsIn = (rows) => distinct(rows, (row) => row.disagreement).filter(Boolean);

function disagreementSection(rows) {
  const found = disagreementsIn(rows);
  const card = ({ text, checks }) => h("article.card.finding", h("p.cause", text),
    folded("Each check", () => paged(checks, ([id, name]) => h("p", rowLink(rowAt(id, name))))));
  const intro = "Each check passed in its own cell, but the same model and inputs gave other outputs in another.";
  return found.length > 0 && withId("disagreements", section(`Cells that disagree (${number(found.length)})`, intro, paged(found, card, 10)));
}

const packageFilters = () => varying.map((axis) => HAS + axis.name);

function findingsPage(params) {
  const filters = filtersOf("is.");
  const outcome = params.get("outcome") ?? "";
  const present = site.outcomes.filter((one) => findings.some((finding) => finding.outcome === one));
  const wanted = table.rows.filter((row) => (outcome ? row.outcome === outcome && row.ending.part : failed(row)));
  const rows = select(filters, wanted);
  let body = failureSections(rows);
  const apart = ["", "mismatch"].includes(outcome) && disagreementSection(select(filters, table.rows.filter((row) => row.disagreement)));
  if (!rows.length) body = !apart && nothingLeft("No finding has these values.", filters, wanted);
  else if (!failed(rows[0])) body = section(outcome, MEANINGS[outcome], paged(findingsOf(rows), findingCard));
  return [
    heading("Findings", "Checks with one root cause are one finding. A range covers the versions that were tried, and {braces} hold numbers that differ between checks.", ["cell", "case", "route", "check"]),
    h(".controls.card", h(".fields",
      field("outcome", "outcome", [["", "any failure"], ...present], outcome),
      filterFields([...packageFilters(), "made with", "case", "route"], filters, wanted))),
    apart, body,
  ];
}
