// The verdicts. A row is {cell, place, check, device, outcome, count}. The summary's rows each stand for
// `count` real ones and are there from the start; the full table is loaded when it is needed.

const site = await unpack(document.getElementById("index"));
const { questions } = site;
const ENV = "env";
const HAS = "has.";
const ANSWERS = new Map(site.routes);
const SUMMARIES = new Map(site.cases);
const FAILURES = new Set(site.failures);

const failed = (row) => FAILURES.has(row.outcome);
const passed = (row) => row.outcome === "pass";
const hasVerdict = (row) => passed(row) || failed(row);
const caseOf = (row) => row.check.case || ENV;
/** As in a link. */
const nameOf = ({ check, place }) => (place.maker ? `${check.name} · made with ${place.maker}` : check.name);

const cells = site.cells.map(([id, ownAxes, ...values]) => ({ id, ownAxes, values, rows: [] }));
const cellsById = new Map(cells.map((cell) => [cell.id, cell]));
const places = site.places.map(([id, maker, gpu, lifted, emulated, tallies]) => ({ cell: cellsById.get(id), maker, gpu, lifted, emulated, tallies }));
const summaryRows = places.flatMap((place) => place.tallies.map(
  ([[route, device, outcome, measures, disagrees], count]) => ({ cell: place.cell, place, check: { route, measures }, device, outcome, disagrees, count }),
));
const rowAt = (id, name) => cellsById.get(id)?.rows.find((row) => nameOf(row) === name);

/** What can be filtered or laid out: the cells' axes, then what tells checks apart. */
const dimensions = new Map();

function addDimension(name, values, of) {
  if (!dimensions.has(name)) dimensions.set(name, { name, values, of });
}

const axes = site.axes.map(([name, values], position) => ({
  name, values, ofCell: (cell) => cell.values[position], of: (row) => row.cell.values[position],
}));
const varying = axes.filter((axis) => axis.values.length > 1);
for (const axis of axes) dimensions.set(axis.name, axis);
addDimension("route", [...ANSWERS.keys()], (row) => row.check.route);
addDimension("device", distinct(summaryRows, (row) => row.device).filter(Boolean).sort(), (row) => row.device);
addDimension("made with", site.makers, (row) => row.place.maker);
addDimension("axes", distinct(cells, (cell) => cell.ownAxes).filter(Boolean).sort(), (row) => row.cell.ownAxes);

/** Each is null until it is loaded. */
let [table, findings, disagreements, versions] = [null, null, null, null];

async function loadFindings() {
  const [[cards, apart], packages] = await Promise.all([load(site.files.findings), load(site.files.packages)]);
  if (findings) return;
  cards.forEach((finding, number) => {
    finding.number = number;
    finding.whole ??= finding;
    for (const part of finding.parts) cards[part].whole = finding;
  });
  places.forEach((place, number) => {
    place.packages = Object.entries(packages[number]);
    place.versions = new Map(place.packages.map(([name, version]) => [name, version.split("+")[0]]));
  });
  [findings, disagreements] = [cards, apart];
  versions = new Map([...versionsAmong(places.flatMap((place) => [...place.versions])), ...site.askable]);
}

const { compare: compareText } = new Intl.Collator("en", { numeric: true });

/** 2.6 is 2.6.0, which comes after its pre-releases. */
function compareVersions(one, other) {
  const [[first, firstRest], [second, secondRest]] = [one, other].map((version) => {
    const [, release, rest] = version.match(/^((?:\d+(?:\.\d+)*)?)(.*)/s);
    const stage = /^\.?dev/.test(rest) ? "a" : /^\.?(a|b|rc)/.test(rest) ? "b" : "c";
    return [`${release}.0.0.0`.split(".", 4).join("."), stage + rest];
  });
  return compareText(first, second) || compareText(firstRest, secondRest);
}

/** From pairs of a name and a version, each name's versions in order. */
function versionsAmong(pairs) {
  const named = [...groupBy(pairs, ([name]) => name)].sort(([one], [other]) => compareText(one, other));
  return new Map(named.map(([name, own]) => [name, distinct(own, ([, version]) => version).sort(compareVersions)]));
}

async function loadTable() {
  const [data] = await Promise.all([load(site.files.table), loadFindings()]);
  table ??= unpackTable(data);
}

function unpackTable(data) {
  const endings = data.endings.map(([outcome, countsAs, fault, part, about]) => ({ outcome, countsAs, fault, part: findings[part], about }));
  const checks = data.checks[0].map((_, number) => {
    const [whole, rest, route, device, operator, types, flags] = data.checks.map((column) => column[number]);
    const [name, item] = whole.split(/::(.*)/s);
    return { case: name, item, name: whole + rest, route, device, operator, types, flags, measures: whole === site.limitsCase };
  });
  const [placeNumbers, steps, endingNumbers] = data.rows;
  let checkNumber = 0;
  const rows = steps.map((step, position) => {
    checkNumber += step;
    const [place, check, ending] = [places[placeNumbers[position]], checks[checkNumber], endings[endingNumbers[position]]];
    const device = check.device && place.gpu ? "cuda" : check.device;
    return { cell: place.cell, place, check, device, outcome: ending.outcome, ending, count: 1, position };
  });
  for (const row of rows) row.cell.rows.push(row);
  for (const disagreement of disagreements) {
    for (const [id, name, group, disagrees] of disagreement.checks) Object.assign(rowAt(id, name), { disagreement, group, disagrees });
  }
  addDimension("case", site.caseNames, caseOf);
  addDimension("operator", site.operators, (row) => row.check.operator);
  // A cast has two types, and stands under both.
  addDimension("type", [...new Set(checks.flatMap((check) => check.types))].sort(), (row) => row.check.types[0]);
  dimensions.get("type").every = (row) => row.check.types;
  return { ...data, rows, cases: new Map(data.cases) };
}

/** Rows by their values in a dimension. */
function byValue(dimension, rows) {
  if (!dimension.every) return groupBy(rows, dimension.of);
  return new Map(dimension.values.map((value) => [value, select([[dimension.name, value]], rows)]).filter(([, own]) => own.length));
}

/** The version of a package that a row had, whether its cell names it or the solver chose it. */
function versionIn(row, name) {
  return dimensions.get(name)?.ofCell?.(row.cell) ?? row.place.versions.get(name);
}

function dimensionNamed(name) {
  if (!name.startsWith(HAS)) return dimensions.get(name);
  const packageName = name.slice(HAS.length);
  return { name, values: versions?.get(packageName) ?? [], of: (row) => versionIn(row, packageName) };
}

/** The rows that have these values. `filters` are pairs of a dimension's name and a value. */
function select(filters, among = table.rows) {
  let rows = among;
  for (const [name, value] of filters) {
    const dimension = dimensionNamed(name);
    rows = rows.filter((row) => dimension.of(row) === value || dimension.every?.(row).includes(value));
  }
  return rows;
}

function valuesAmong(dimension, rows) {
  const found = new Set(dimension.every ? rows.flatMap(dimension.every) : rows.map(dimension.of));
  return dimension.values.filter((value) => found.has(value));
}

const axesOfCell = (cell) => varying.filter((axis) => axis.ofCell(cell) != null);

/** A cell in the fewest words that tell it from the others. */
function cellName(cell) {
  const named = varying.length ? axesOfCell(cell) : axes;
  return named.map((axis) => `${axis.name} ${axis.ofCell(cell)}`).join(" · ") || cell.id;
}
