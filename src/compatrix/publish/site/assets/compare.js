// What breaks, what is fixed and what changes silently between two versions of one package.

/** Each kind of change, the most urgent first: its id, heading and explanation. */
const DIFFERENCES = [
  ["silent", "New wrong numbers", "No error warns of these."],
  ["corrected", "Wrong numbers that are put right", "Results change here too, with no error."],
  ["breaks", "What breaks", "It passed, and now it does not."],
  ["lost", "What is no longer supported", "The new version lacks what these checks need."],
  ["fixed", "What is fixed", "It did not pass, and now it does."],
  ["flaky", "What is flaky with one of them", "One run of these proves neither a fix nor a break."],
  ["otherwise", "What fails in another way", null],
  ["new", "What is newly supported, and does not pass", null],
];

// publish/site/differences.py says which rows can be compared, and what each pair means.
const isComparable = (row) => row.message.countsAs in table.differences;

function differenceOf({ old, now }) {
  const [sameCause, otherCause] = table.differences[old.message.countsAs][now.message.countsAs];
  return old.message.cause === now.message.cause ? sameCause : otherCause;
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
  const places = new Map(cells.map((cell) => [cell, named ? JSON.stringify(others.map((one) => one.ofCell(cell))) : cell.ownAxes]));
  const rows = table.rows.filter((row) => [from, to].includes(versionOf(row)));
  const pairs = [];
  let unpaired = 0;
  for (const ofCheck of groupBy(rows, (row) => row.check).values()) {
    for (const own of groupBy(ofCheck, (row) => places.get(row.cell)).values()) {
      const sides = [from, to].map((version) => own.filter((row) => versionOf(row) === version && isComparable(row)));
      if (sides.every((side) => distinct(side, (row) => row.message.cause).length === 1)) pairs.push({ old: sides[0].at(-1), now: sides[1][0] });
      else unpaired++;
    }
  }
  return { pairs, unpaired, named };
}

/** The other packages that differ in all of these pairs, and may be the real cause. */
function alsoMoved(pairs, name) {
  const movesOf = ({ old, now }) => [...now.lock.versions]
    .filter(([other, version]) => other !== name && old.lock.versions.has(other) && old.lock.versions.get(other) !== version)
    .map(([other, version]) => `${other} ${old.lock.versions.get(other)} → ${version}`);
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

function differenceCard(pairs, name) {
  const [{ old, now }] = pairs;
  const telling = passed(now) ? old : now;
  const rows = pairs.map((pair) => pair.now);
  const cases = distinct(rows, caseOf);
  const operators = distinct(rows, (row) => row.check.operator).filter(Boolean);
  const beside = distinct(rows, (row) => axesOfCell(row.cell).filter((axis) => axis.name !== name).map((axis) => `${axis.name} ${axis.of(row)}`).join(" and ")).filter(Boolean);
  const moved = alsoMoved(pairs, name);
  return h(
    "article.card.finding",
    h("p.about", h("a", { href: checkUrl(addressOf(old)) }, tag(old.outcome)), "→", h("a", { href: checkUrl(addressOf(now)) }, tag(now.outcome)),
      h("span", `${plural(pairs.length, "check")} · ${listed(distinct(rows, (row) => row.check.route), 4)}`)),
    h("h3.cases", joined(cases.slice(0, 8).map(caseLink), ", "), cases.length > 8 && ` and ${cases.length - 8} more`),
    cases.length === 1 && SUMMARIES.get(cases[0]) && h("p.soft", SUMMARIES.get(cases[0])),
    operators.length > 0 && h("p", joined(operators.slice(0, 20).map(operatorLink), ", "), operators.length > 20 && ` and ${operators.length - 20} more`),
    h("a.cause", { href: checkUrl(addressOf(telling)) }, telling.message.text || "No cause was recorded"),
    beside.length > 0 && h("p.small", `With ${listed(beside)}.`),
    moved.length > 0 && h("p.soft.small", `Also moved: ${listed(moved, 4)}.`),
  );
}

function differences(name, from, to) {
  const { pairs, unpaired, named } = pairsOf(name, from, to);
  if (!pairs.length) return empty(`No check ran with both ${name} ${from} and ${to}, so nothing is known of what changes.`);
  const byKind = groupBy(pairs, differenceOf);
  const same = byKind.get(null) ?? [];
  const stillFailing = same.filter(({ now }) => failed(now)).length;
  return [
    h("p", { id: "compared" },
      h("b", `${number(pairs.length - same.length)} of ${plural(pairs.length, "check")} that ran with both end differently. `),
      stillFailing > 0 && `${number(stillFailing)} fail in both. `,
      unpaired > 0 && `${number(unpaired)} more could not be compared.`),
    !named && h("p.caveat", sign("refused"), `These cells did not ask for a version of ${name}, so other packages moved too, and may be the cause.`),
    DIFFERENCES.filter(([id]) => byKind.has(id)).map(([id, title, intro]) => {
      const groups = groupBy(byKind.get(id), ({ old, now }) => `${old.message.cause} ${now.message.cause}`);
      return Object.assign(section(title, intro, paged([...groups.values()], (own) => differenceCard(own, name), 10)), { id });
    }),
  ];
}

function comparePage(params) {
  const top = heading("Compare two versions", "The same checks with two versions of one package, silent changes first.", ["cell", "case", "check"]);
  const solved = [...table.versions].filter(([, versions]) => versions.length > 1).map(([name]) => name);
  const names = [...new Set([...varying.map((axis) => axis.name), ...solved])];
  if (!names.length) return [top, empty("No package was measured in two versions.")];
  const name = names.includes(params.get("package")) ? params.get("package") : names[0];
  const versions = table.versions.get(name);
  const to = params.get("to") ?? versions.at(-1);
  const from = params.get("from") ?? versions[versions.indexOf(to) - 1] ?? versions[1];
  const pick = (key) => (value) => go(changed([["package", name], ["from", from], ["to", to], [key, value]]));
  return [
    top,
    h(".controls.card", h(".fields",
      field("Package", "package", names, name, ["from", "to"]),
      labelled("From", choice("From", "from", versions, from, pick("from"))),
      labelled("To", choice("To", "to", versions, to, pick("to"))))),
    from === to ? empty("Choose two different versions.") : differences(name, from, to),
  ];
}
