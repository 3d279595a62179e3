// The first page: the question, its answer, and the grids that most people look for.

function overviewPage(params) {
  const sum = sumOf([]);
  const failures = findingsOf([], (outcome) => FAILED[outcome]);
  const news = Object.entries(site.lastCounts ?? {});
  return [
    site.pairs.length > 0 && question(params),
    section(
      "The whole matrix",
      `${plural(sum.all.total, "check")} in ${plural(cells.length, "stack")}, measured ${site.period}.`,
      questionCards(sum),
      news.length > 0 && h("p", h("a", { href: "#changes" }, "Since the last publication"), " — ",
        news.map(([kind, count]) => `${site.kinds[kind].toLowerCase()}: ${number(count)}`).join(", ")),
      legend(),
      h(".maps", site.pairs.map(([down, across]) => h(
        "article.card",
        h("h3", h("a", { href: urlOf("grid", [["down", down], ["across", across]]) }, `${down} × ${across}`)),
        grid(down, across, [], false),
      ))),
    ),
    failures.length > 0 && section(
      "What breaks", `${plural(failures.length, "distinct cause")}, the commonest first.`,
      paged(failures, findingCard, 5),
    ),
  ];
}

function question(params) {
  const axisOf = (key, fallback) => axes.find((axis) => axis.name === params.get(key)) ?? dimensions.get(fallback);
  // Unasked, it shows the newest pair on which something ran.
  const ran = cells.filter((cell) => checks.some((check) => passes(cell, check)));
  const newest = (axis, fits) => [ran, cells].map((among) => valuesAmong(axis, among.filter(fits)).at(-1))
    .find(Boolean) ?? axis.values.at(-1);
  const one = axisOf("this", site.pairs[0][0]);
  const asked = axisOf("that", site.pairs[0][1]);
  const other = asked !== one ? asked : [...varying, ...axes].find((axis) => axis !== one);
  const first = params.get("this.value") ?? newest(one, (cell) => other.of(cell) != null);
  const second = params.get("that.value") ?? newest(other, (cell) => one.of(cell) === first);
  const state = [["this", one.name], ["this.value", first], ["that", other.name], ["that.value", second]];
  const side = (key, axis, value, not) => h(
    "span.pair",
    choice(`Axis of ${key}`, key, axes.filter((a) => a !== not).map((a) => a.name), axis.name,
      (name) => go(changed([...state, [key, name], [`${key}.value`, ""]]))),
    choice(`Value of ${axis.name}`, `${key}.value`, axis.values, value,
      (picked) => go(changed([...state, [`${key}.value`, picked]]))),
  );
  return h(
    "section.ask",
    h("h1", "Does this work with that?"),
    h(".sentence", h("span", "Does"), side("this", one, first, other), h("span", "work with"), side("that", other, second, one)),
    answer([[one.name, first], [other.name, second]]),
  );
}

function answer(filters) {
  const sum = sumOf(filters);
  const { state, failed, passed, total, reason } = sum.all;
  const install = questions.indexOf("install");
  const verdicts = {
    pass: "Yes: every check passed",
    partial: "Yes, as far as it ran",
    fail: `Partly: ${number(failed)} of the ${number(failed + passed)} checks that ran failed`,
    // The clash may be with a third package, so this says nothing against the pair itself.
    gap: sum.answers[install].each[outcomes.indexOf("conflict")] === sum.cells.size
      ? "Not tried: declared pins forbid the stacks with this pair" : `Not known: nothing ran (${reason})`,
  };
  const beside = sumOf([], cells.filter((cell) => !sum.cells.has(cell) && filters.every(
    ([name, value]) => (dimensions.get(name).of(cell) ?? cell.beside[name]) === value)));
  const others = beside.cells.size > 0 && h(
    "p.soft.beside",
    `The solver chose this pair in ${plural(beside.cells.size, "other stack")}: ${inWords(beside.all)}. `,
    [...beside.cells].sort((a, b) => b[1].failed - a[1].failed).slice(0, 3).map(([cell, counts]) => [
      h("a", { href: changed([["cell", cell.id]]) }, sign(counts.state), cellName(cell)), " "]).flat(),
  );
  if (!total) {
    return h(".answer.card.gap", h("p.verdict", sign("gap"), "Not known: no stack names this pair"), others);
  }
  const clean = sum.cellsThat("pass").length + sum.cellsThat("partial").length;
  // Installing is not working: a stack whose only pass is its own installation does not say yes.
  const onlyInstalled = passed === sum.answers[install].passed;
  const shown = onlyInstalled && state !== "fail" ? "gap" : state;
  let verdict = verdicts[state];
  if (onlyInstalled && state !== "gap") verdict = failed ? "No: no case passed" : "It installs, but no case ran";
  else if (passed && !failed && beside.all.failed) verdict = "Yes in these checks, but others fail with this pair";
  const reasons = findingsOf(filters, (outcome) => (failed ? FAILED[outcome] : outcome !== PASS));
  return h(
    `.answer.card.${shown}`,
    h("p.verdict", sign(shown), verdict),
    h("p.soft",
      `${plural(sum.cells.size, "stack")} with this pair — ${inWords(sum.all)}. `,
      failed > 0 && clean > 0 && `Nothing failed in ${plural(clean, "stack")}. `,
      sum.lifted && "Declared pins were lifted to install some or all of them. ",
      sum.emulated && "Some ran under emulation. ",
      h("a", { href: sheetUrl(filters) }, "See the evidence")),
    others,
    questionCards(sum),
    reasons.length > 0 && h(".found", reasons.slice(0, 3).map((finding) => h(
      "a", { href: checkUrl(hitAddress(finding.hits[0]), filters) },
      tag(outcomes[finding.outcome]), h("span.text", finding.text), h("span.count", number(finding.hits.length)),
    ))),
  );
}
