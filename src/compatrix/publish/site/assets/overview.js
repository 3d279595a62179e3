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
    axes.length > 1 && question(params),
    glossary("cell", "case", "route", "check"),
    section(
      "The whole matrix",
      `${plural(sum.checks.total, "check")} in ${plural(cells.length, "cell")}.`,
      questionCards(sum),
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

function mainGrid([downName, acrossName, filters]) {
  const [down, across] = [dimensions.get(downName), dimensions.get(acrossName)];
  const rows = placedIn(select(filters, summaryRows), down, across);
  return h("article.card", h("h3", mainGridLink([downName, acrossName, filters])), whatRan(rows), grid(down, across, rows, filters));
}

function question(params) {
  const isAxis = (name) => axes.some((axis) => axis.name === name);
  const usual = site.grids.find((one) => one.slice(0, 2).every(isAxis))?.slice(0, 2) ?? [];
  const fallbacks = [...usual, ...[...varying, ...axes].map((axis) => axis.name)];
  const one = dimensions.get([params.get("this"), ...fallbacks].find(isAxis));
  const other = dimensions.get([params.get("that"), ...fallbacks].find((name) => isAxis(name) && name !== one.name));

  // Unasked, it shows the newest pair on which something ran.
  const newest = (axis, rows) => valuesAmong(axis, rows.filter(passed)).at(-1) ?? valuesAmong(axis, rows).at(-1) ?? axis.values.at(-1);
  const both = placedIn(summaryRows, one, other);
  const first = params.get("this.value") ?? newest(one, both);
  const second = params.get("that.value") ?? newest(other, select([[one.name, first]], both));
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
    h(".sentence", h("span", "Does"), side("this", one, first, other), h("span", "work with"), side("that", other, second, one)),
    answer([[one.name, first], [other.name, second]]),
  );
}

/** A state and a sentence. `others` sums the cells in which the solver chose the pair. */
function verdictOf(sum, others) {
  const { checks, installs } = sum;
  if (sum.cpuPasses && !sum.ranOnGpu) return ["gap", "Not known: nothing ran on a GPU"];
  if (installs.failed && !checks.passed) return ["fail", "No: it does not install or import"];
  if (checks.failed && !checks.passed) return ["fail", checks.failed === 1 ? "No: its one check failed" : `No: all ${number(checks.failed)} checks that ran failed`];
  if (checks.failed) return ["fail", `Partly: ${number(checks.failed)} of the ${number(checks.failed + checks.passed)} checks that ran failed`];
  if (installs.failed) return ["fail", `Partly: ${number(installs.failed)} of its ${plural(installs.total, "cell")} did not install or import`];
  if (sum.refusal) return ["refused", `Not by default: the runtime refuses ${sum.refusal.words}`];
  if (checks.passed && others.state === "fail") return ["refused", "Partly: some checks fail with this pair"];
  if (sum.state === "partial") return ["partial", `Yes, as far as it ran: ${number(checks.passed)} of ${plural(checks.total, "check")}`];
  if (checks.passed) return ["pass", checks.passed === 1 ? "Yes: its one check passed" : `Yes: all ${number(checks.passed)} checks passed`];
  if (installs.passed) return ["gap", "It installs, but no case ran"];
  if (!installs.total && !checks.total) return ["gap", "Not known: no cell was made for this pair"];
  // The clash may be with a third package, so this says nothing against the pair itself.
  if (sum.words === "conflict") return ["gap", "Not tried: declared pins forbid the cells with this pair"];
  return ["gap", `Not known: nothing ran (${sum.words})`];
}

function answer(filters) {
  const rows = select(filters, summaryRows);
  const own = new Set(rows);
  const installed = filters.map(([name, value]) => [HAS + name, value]);
  const sum = new Sum(rows, filters);
  const others = new Sum(select(installed, summaryRows).filter((row) => !own.has(row)), installed);
  const [state, verdict] = verdictOf(sum, others);
  return h(
    `.answer.card.${state}`,
    h("p.verdict", sign(state), verdict),
    caveats(sum),
    rows.length > 0 && h("p.soft",
      `In ${plural(distinct(rows, (row) => row.cell).length, "cell")} made for this pair: ${inWords(sum.checks)}. `,
      sum.lifted && "Declared pins were lifted to install some or all of them. ",
      sum.emulated && "Some ran under emulation. ",
      h("a", { href: sheetUrl(filters) }, "See the evidence")),
    !sum.cpuPasses && rows.length > 0 && whatRan(rows),
    others.checks.passed + others.checks.failed > 0 && h("p.soft.beside",
      `Other cells got this pair without asking for it: ${inWords(others.checks)}. `,
      others.state === "fail" && h("a", { href: urlOf("findings", prefixed("is.", installed)) }, "See what fails")),
  );
}
