// What each publication changed.

const transition = ({ before, after }) => `${before ?? "no row"} → ${after ?? "no row"}`;

function changeCard(finding) {
  const state = { regression: "fail", flaky: "fail", changed: "fail", fix: "pass" }[finding.kind] ?? "gap";
  const examples = finding.examples.filter(([cell]) => cellsById.has(cell));
  return h(
    "article.card.finding",
    h("p.about", h(`span.tag.${state}`, sign(state), site.kinds[finding.kind]), finding.known && knownTag(),
      h("span", `${transition(finding)} · ${plural(finding.checks, "check")} in ${plural(finding.cells, "cell")} · `, more(finding.cases, 4))),
    finding.cause && h("p.cause", finding.cause),
    finding.moved.length > 0 && h("p", h("b", "What changed beneath it: "), more(finding.moved, 8)),
    examples.length > 0 && folded("These checks today", () => [
      paged(examples, (example) => h("p", h("a", { href: checkUrl(example) }, `${example[1]} — ${cellName(cellsById.get(example[0]))}`))),
      examples.length < finding.checks && h("p.soft.small", `These are ${number(examples.length)} of ${number(finding.checks)}. The others have left the matrix, or were not kept in the history.`),
    ]),
  );
}

function publicationSection({ time, counts, findings }) {
  const sums = Object.entries(counts ?? {}).map(([kind, count]) => `${site.kinds[kind]}: ${number(count)}`);
  const summary = counts ? sums.join(" · ") || "No verdict changed." : "The first publication.";
  const untold = Object.values(counts ?? {}).reduce((sum, count) => sum + count, 0) - findings.reduce((sum, one) => sum + one.checks, 0);
  return section(date(time), summary, paged(findings, changeCard, 10),
    untold > 0 && h("p.soft", `${plural(untold, "more change")} had other causes, and the history keeps only the most urgent.`));
}

function changesPage() {
  return [
    heading("Changes", ["Each publication against the one before. Follow them in the ", h("a", { href: "feed.xml" }, "Atom feed"), "."], ["cell", "check"]),
    later(load(site.files.changes), (publications) => paged(publications, publicationSection, 10)),
  ];
}
