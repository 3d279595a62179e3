// What breaks, what is fixed and what changes silently between two versions of one package.

/** Each kind of change, the most urgent first: its id, heading and explanation. */
const DIFFERENCES = [
  ["silent", "New wrong numbers", "No error warns of these."],
  ["outputs", "Outputs that change", "Both pass, and give other outputs for the same model and inputs."],
  ["corrected", "Wrong numbers that are put right", "Results change here too, with no error."],
  ["regression", "What breaks", "It passed, and now it does not."],
  ["lost", "What is no longer supported", "The new version lacks what these checks need."],
  ["fix", "What is fixed", "It did not pass, and now it does."],
  ["flaky", "What is flaky with one of them", "One run of these proves neither a fix nor a break."],
  ["changed", "What fails in another way", null],
  ["new", "What is newly supported, and does not pass", null],
];

// publish/site/full_table.py says which rows can be compared, and what each pair means.
const isComparable = (row) => row.ending.countsAs in table.differences;

function differenceOf({ old, now }) {
  if (old.disagreement && old.disagreement === now.disagreement && old.group !== now.group) return "outputs";
  const [sameCause, otherCause] = table.differences[old.ending.countsAs][now.ending.countsAs];
  return old.ending.fault === now.ending.fault ? sameCause : otherCause;
}

/**
 * Pairs of rows of one check, with the package at each version.
 * Where cells name the package, the two cells differ in nothing else. Where the solver chose it,
 * another axis made it do so; such a check counts if all its rows on each side agree.
 */
function pairsOf(name, from, to) {
  const axis = axes.find((one) => one.name === name);
  const named = axis?.values.includes(from) && axis.values.includes(to);
  const versionOf = named ? axis.of : (row) => versionIn(row, name);
  const others = axes.filter((one) => one !== axis);
  const settings = new Map(cells.map((cell) => [cell, named ? JSON.stringify(others.map((one) => one.ofCell(cell))) : cell.ownAxes]));
  const rows = table.rows.filter((row) => [from, to].includes(versionOf(row)));
  const pairs = [];
  const unpaired = [];
  for (const ofCheck of groupBy(rows, (row) => row.check).values()) {
    for (const own of groupBy(ofCheck, (row) => `${settings.get(row.cell)} ${row.place.maker}`).values()) {
      const sides = [from, to].map((version) => own.filter((row) => versionOf(row) === version && isComparable(row)));
      if (sides.every((side) => distinct(side, (row) => row.ending.fault).length === 1)) pairs.push({ old: sides[0].at(-1), now: sides[1][0] });
      else unpaired.push(own);
    }
  }
  return { pairs, unpaired, named };
}

/** The other packages that differ in all of these pairs, and may be the real cause. */
function alsoMoved(pairs, name) {
  const movesOf = ({ old, now }) => [...now.place.versions]
    .filter(([other, version]) => other !== name && old.place.versions.has(other) && old.place.versions.get(other) !== version)
    .map(([other, version]) => `${other} ${old.place.versions.get(other)} → ${version}`);
  let common = movesOf(pairs[0]);
  for (const pair of pairs) {
    if (!common.length) break;
    const own = new Set(movesOf(pair));
    common = common.filter((move) => own.has(move));
  }
  // torch brings a score of NVIDIA's libraries, which would crowd out the rest.
  const isLibrary = (move) => Number(/^(nvidia|cuda)-/.test(move));
  return common.sort((a, b) => isLibrary(a) - isLibrary(b));
}

const rowName = (row) => `${nameOf(row)} — ${cellName(row.cell)}`;
const rowLink = (row) => h("a", { href: checkUrl(addressOf(row)) }, rowName(row));
const causeOf = (row) => row.ending.part ?? row.disagreement;
const unpairedItem = (rows) => h("p", more(rows, 2, (row) => [tag(row.outcome), " ", rowLink(row)], " · "));

function differenceCard(pairs, name) {
  const [{ old, now }] = pairs;
  const telling = pairs.map((pair) => (passed(now) ? pair.old : pair.now));
  const rows = pairs.map((pair) => pair.now);
  const cases = distinct(rows, caseOf);
  const operators = distinct(rows, (row) => row.check.operator).filter(Boolean);
  const beside = distinct(rows, (row) => axesOfCell(row.cell).filter((axis) => axis.name !== name).map((axis) => `${axis.name} ${axis.of(row)}`).join(" and ")).filter(Boolean);
  const moved = alsoMoved(pairs, name);
  return h(
    "article.card.finding",
    h("p.about", h("a", { href: checkUrl(addressOf(old)) }, tag(old.outcome)), "→", h("a", { href: checkUrl(addressOf(now)) }, tag(now.outcome)),
      h("span", `${plural(pairs.length, "check")} · `, more(distinct(rows, (row) => row.check.route), 4))),
    h("h3.cases", more(cases, 8, caseLink)),
    cases.length === 1 && SUMMARIES.get(cases[0]) && h("p.soft", SUMMARIES.get(cases[0])),
    operators.length > 0 && h("p", more(operators, 20, operatorLink)),
    more([...groupBy(telling, causeOf).values()], 3,
      ([row]) => h("a.cause", { href: checkUrl(addressOf(row)) }, causeOf(row)?.text || "No cause was recorded"), null),
    beside.length > 0 && h("p.small", "With ", more(beside, 6), "."),
    moved.length > 0 && h("p.soft.small", "Also moved: ", more(moved, 4), "."),
    pairs.length > 1 ? folded("Each check", () => paged(telling, (row) => h("p", rowLink(row)))) : h("p.small", rowLink(telling[0])),
  );
}

function differences(name, from, to) {
  const { pairs, unpaired, named } = pairsOf(name, from, to);
  if (!pairs.length) return empty(`No check ran with both ${name} ${from} and ${to}, so nothing is known of what changes.`);
  const byKind = groupBy(pairs, differenceOf);
  const same = byKind.get("same") ?? [];
  const stillFailing = same.filter(({ now }) => failed(now)).length;
  return [
    h("p", { id: "compared" },
      h("b", `${number(pairs.length - same.length)} of ${plural(pairs.length, "check")} that ran with both end differently. `),
      stillFailing > 0 && `${number(stillFailing)} fail in both.`),
    unpaired.length > 0 && withId("unpaired", folded(`${number(unpaired.length)} more could not be compared`, () => [
      h("p.soft", "Each has no verdict with one of the two, or several that disagree."), paged(unpaired, unpairedItem),
    ])),
    !named && h("p.caveat", sign("refused"), `These cells did not ask for a version of ${name}, so other packages moved too, and may be the cause.`),
    DIFFERENCES.filter(([id]) => byKind.has(id)).map(([id, title, intro]) => {
      const groups = groupBy(byKind.get(id), ({ old, now }) => `${old.ending.fault} ${now.ending.fault}`);
      return withId(id, section(title, intro, paged([...groups.values()], (own) => differenceCard(own, name), 10)));
    }),
  ];
}

function comparePage(params) {
  const top = heading("Compare two versions", "The same checks with two versions of one package, silent changes first.", ["cell", "case", "check"]);
  const solved = [...versions].filter(([, own]) => own.length > 1).map(([name]) => name);
  const names = [...new Set([...varying.map((axis) => axis.name), ...solved])];
  if (!names.length) return [top, empty("No package was measured in two versions.")];
  const name = names.includes(params.get("package")) ? params.get("package") : names[0];
  const measured = versions.get(name);
  const to = newestOf(params.get("to"), measured) ?? measured.at(-1);
  const from = newestOf(params.get("from"), measured) ?? measured[measured.indexOf(to) - 1] ?? measured[1];
  const pick = (key) => (value) => go(changed([["package", name], ["from", from], ["to", to], [key, value]]));
  return [
    top,
    h(".controls.card", h(".fields",
      field("Package", "package", names, name, ["from", "to"]),
      labelled("From", choice("From", "from", measured, from, pick("from"))),
      labelled("To", choice("To", "to", measured, to, pick("to"))))),
    from === to ? empty("Choose two different versions.") : differences(name, from, to),
  ];
}
