// What each publication changed.

const transition = ({ before, after }) => `${before ?? "no row"} → ${after ?? "no row"}`;

function changeCard(finding) {
  const state = { regression: "fail", flaky: "fail", changed: "fail", fix: "pass" }[finding.kind] ?? "gap";
  const examples = finding.examples.filter(([cell]) => cellsById.has(cell));
  return h(
    "article.card.finding",
    h("p.about", h(`span.tag.${state}`, sign(state), site.kinds[finding.kind]), finding.known && knownTag(),
      h("span", `${transition(finding)} · ${plural(finding.checks, "check")} in ${plural(finding.cells, "cell")} · ${listed(finding.cases, 4)}`)),
    finding.cause && h("p.cause", finding.cause),
    finding.moved.length > 0 && h("p", h("b", "What changed beneath it: "), listed(finding.moved, 8)),
    examples.length > 0 && h("details", h("summary", "These checks today"), h("ul", examples.map((example) => h(
      "li", h("a", { href: checkUrl(example) },
        `${example[1]} — ${cellName(cellsById.get(example[0]))}`),
    )))),
  );
}

function publicationSection({ time, counts, findings }) {
  const sums = Object.entries(counts ?? {}).map(([kind, count]) => `${site.kinds[kind]}: ${number(count)}`);
  const summary = counts ? sums.join(" · ") || "No verdict changed." : "The first publication.";
  return section(date(time), summary, paged(findings, changeCard, 10));
}

function changesPage() {
  return [
    heading("Changes", ["Each publication against the one before. Follow them in the ", h("a", { href: "feed.xml" }, "Atom feed"), "."], ["cell", "check"]),
    later(site.files.changes, (publications) => paged(publications, publicationSection, 10)),
  ];
}
