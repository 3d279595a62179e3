// In which versions something happened, naming only the packages on which it depends.

/** Values as ranges within `tried`, as in `1.16.3, 1.18.1 to 1.22.1`. Both are in order. */
function inRanges(values, tried) {
  const runs = [];
  let previous = -2;
  for (const value of values) {
    const position = tried.indexOf(value);
    if (position !== previous + 1) runs.push([]);
    runs.at(-1).push(value);
    previous = position;
  }
  // Only versions have something in between: `linux-64 to osx-64` would mean nothing.
  const isRange = (run) => run.length > 2 && run.every((value) => /^\d/.test(value));
  return runs.map((run) => (isRange(run) ? `${run[0]} to ${run.at(-1)}` : run.join(", "))).join(", ");
}

/** An axis, read from what was installed where the cell left it to the solver. */
function asInstalled(axis) {
  return { name: axis.name, values: table.versions.get(axis.name), of: (row) => versionIn(row, axis.name) };
}

/** The rows in which the same checks as in `rows` had a verdict, whoever made their files. */
function rowsOfSameChecks(rows) {
  const keyOf = ({ check }) => (check.maker ? check.name.slice(0, -check.maker.length) : check.name);
  table.bySameCheck ??= groupBy(table.rows, keyOf);
  const found = new Set(rows);
  const every = distinct(rows, keyOf).flatMap((key) => table.bySameCheck.get(key));
  return every.filter((row) => found.has(row) || hasVerdict(row));
}

/**
 * The dimensions along which the checks of `rows` end otherwise, and all that were tried.
 * A package that some of the rows did not even have cannot be their cause.
 */
function dependence(rows) {
  const named = new Set(distinct(rows, (row) => row.cell).flatMap(axesOfCell));
  const candidates = [...varying.filter((axis) => named.has(axis)).map(asInstalled), dimensions.get("made with")];
  const shared = candidates.filter((one) => rows.every((row) => one.of(row) != null));
  const tried = rowsOfSameChecks(rows).filter((row) => shared.every((one) => one.of(row) != null));
  const placeOf = (row, among) => JSON.stringify(among.map((one) => one.of(row)));
  const having = new Set(rows.map((row) => placeOf(row, shared)));
  const spared = tried.filter((row) => !having.has(placeOf(row, shared)));

  let deciding = shared;
  for (const dimension of shared) {
    const rest = deciding.filter((one) => one !== dimension);
    const places = new Set(rows.map((row) => placeOf(row, rest)));
    const inEveryValue = valuesAmong(dimension, rows).length === valuesAmong(dimension, tried).length;
    if (inEveryValue && !spared.some((row) => places.has(placeOf(row, rest)))) deciding = rest;
  }
  return { shared, deciding, tried };
}

/** Phrases such as `onnx 1.18.0 with onnxruntime 1.18.1 to 1.22.1`, which cover exactly `rows`. */
function phrases(rows, [first, ...rest], tried) {
  const describe = (values) => `${first.name} ${inRanges(values, valuesAmong(first, tried))}`;
  const values = valuesAmong(first, rows);
  if (!rest.length) return [describe(values)];
  const byValue = groupBy(rows, first.of);
  const alike = groupBy(values, (value) => phrases(byValue.get(value), rest, tried).join("\n"));
  const joint = rest[0].name === "made with" ? ", " : " with ";
  return [...alike].flatMap(([ends, own]) => ends.split("\n").map((end) => describe(own) + joint + end));
}

function versionPhrases(rows) {
  const { shared, deciding, tried } = dependence(rows);
  if (deciding.length) return phrases(rows, deciding, tried);
  if (!shared.length) return distinct(rows, (row) => cellName(row.cell)).slice(0, 8);
  const ranges = shared.map((one) => phrases(tried, [one], tried)).join("; ");
  return [`Every version tried, so none is to blame (${ranges})`];
}

/** The versions in which these rows are. Cases differ in what they vary, so each speaks alone. */
function versionList(rows) {
  const byCase = groupBy(rows, caseOf);
  const alike = groupBy([...byCase.keys()], (name) => versionPhrases(byCase.get(name)).join("\n"));
  return h(".versions", [...alike].slice(0, 6).map(([text, names]) => h(
    "div",
    h("ul", text.split("\n").map((phrase) => h("li", phrase))),
    h("p.soft.small", "in ", joined(names.slice(0, 6).map(caseLink), ", "), names.length > 6 && ` and ${names.length - 6} more`),
  )), alike.size > 6 && h("p.soft.small", `Other cases have it in ${plural(alike.size - 6, "further set")} of versions.`));
}
