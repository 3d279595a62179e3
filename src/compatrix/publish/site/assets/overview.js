// The first page: the question, its answer, and the main grids. It needs only the summary.

function overviewPage(params) {
  const sum = new Sum(summaryRows);
  const news = Object.entries(site.lastCounts ?? {});
  const project = document.querySelector("#project a");
  return [
    h(".heading",
      h("h1", "Does this work with that?"),
      h("p.intro",
        "These tables say which versions of packages really work together: whether code installs, runs, compiles, exports and gives the same numbers. ",
        "compatrix installed each combination and ran small programs in it, so every square leads to a log and to a command that repeats it. ",
        project?.cloneNode(true))),
    askable.length > 1 && question(params),
    glossary("cell", "case", "route", "check"),
    section(
      "The whole matrix",
      `${plural(sum.checks.total, "check")} in ${plural(cells.length, "cell")}${sum.checks.unrun ? `, of which ${number(sum.checks.unrun)} did not run` : ""}.`,
      questionCards(sum),
      site.disagreements > 0 && h("p.caveat", sign("refused"), "Some cells that pass ", h("a", { href: "#findings" }, "disagree with each other"), " on a model's outputs."),
      h("p", joined([
        h("a", { href: "#findings" }, "What breaks"),
        h("a", { href: "#compare" }, "What changes between two versions"),
        news.length > 0 && [h("a", { href: "#changes" }, "Since the last publication"), " — ",
          news.map(([kind, count]) => `${site.kinds[kind].toLowerCase()}: ${number(count)}`).join(", ")],
      ].filter(Boolean), " · ")),
    ),
    section("The main grids", "Each square counts only the cases named above its grid. Open one for the evidence.",
      legend(), h(".maps", site.grids.map(mainGrid))),
  ];
}

function mainGrid([downName, acrossName, ownAxes, cases]) {
  const filters = ownAxes === null ? [] : [["axes", ownAxes]];
  const squares = grid(dimensions.get(downName), dimensions.get(acrossName), select(filters, summaryRows), filters);
  return h("article.card", h("h3", mainGridLink([downName, acrossName, ownAxes])), whatRan(cases), squares);
}

const askable = axes.filter((axis) => axis.name !== "run with");
/** With the versions that only the solver chose. */
const valuesOf = (axis) => new Map(site.askable).get(axis.name);

function question(params) {
  const isAxis = (name) => askable.some((axis) => axis.name === name);
  const usual = site.grids.find((one) => one.slice(0, 2).every(isAxis))?.slice(0, 2) ?? [];
  const fallbacks = [...usual, ...[...varying, ...axes].map((axis) => axis.name)];
  const one = dimensions.get([params.get("this"), ...fallbacks].find(isAxis));
  const other = dimensions.get([params.get("that"), ...fallbacks].find((name) => isAxis(name) && name !== one.name));

  // Unasked, it shows the newest pair on which something ran.
  const newest = (axis, rows) => valuesAmong(axis, rows.filter(passed)).at(-1) ?? valuesAmong(axis, rows).at(-1) ?? axis.values.at(-1);
  const both = placedIn(summaryRows, one, other);
  const first = newestOf(params.get("this.value"), valuesOf(one)) ?? newest(one, both);
  const second = newestOf(params.get("that.value"), valuesOf(other)) ?? newest(other, select([[one.name, first]], both));
  const state = [["this", one.name], ["this.value", first], ["that", other.name], ["that.value", second]];
  const side = (key, axis, value, not) => h(
    "span.pair",
    choice(`Axis of ${key}`, key, askable.filter((a) => a !== not).map((a) => a.name), axis.name,
      (name) => go(changed([...state, [key, name], [`${key}.value`, ""]]))),
    choice(`Value of ${axis.name}`, `${key}.value`, valuesOf(axis), value,
      (picked) => go(changed([...state, [`${key}.value`, picked]]))),
  );
  return h(
    "section.ask",
    h(".sentence", h("span", "Does"), side("this", one, first, other), h("span", "work with"), side("that", other, second, one)),
    answer([[one.name, first], [other.name, second]]),
  );
}

/** publish/site/pairs.py has an answer for each pair that some row had. */
function answer(asked) {
  const values = new Map(asked);
  const found = site.pairs.find(([one, first, other, second]) => values.get(one) === first && values.get(other) === second);
  const [state, verdict, notes, cases, isNamed] = found?.slice(4) ?? ["gap", "Not known: no cell had this pair", [], []];
  const installed = prefixed(HAS, asked);
  const caseItem = (name) => h("p", "Ran ", h("a", { href: sheetUrl([...installed, ["case", name]]) }, name), SUMMARIES.get(name) ? `: ${SUMMARIES.get(name)}` : ".");
  return h(
    `.answer.card.${state}`,
    h("p.verdict", sign(state), verdict),
    caveats({ refusal: refusalOf(asked) }),
    h(".ran", more(cases, 3, caseItem, null)),
    notes.map((note) => h("p.soft.note", note)),
    found && h("p", h("a", { href: sheetUrl(isNamed ? asked : installed) }, "See the evidence"), " · ",
      h("a", { href: urlOf("findings", prefixed("is.", installed)) }, "All that fails with both installed")),
  );
}
