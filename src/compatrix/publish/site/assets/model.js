// The verdicts. A row is {cell, check, outcome, lock, count}. The summary's rows each stand for
// `count` real ones and are there from the start; the full table is loaded when it is needed.

const site = document.getElementById("index").data;
const { outcomes, questions } = site;
const ENV = "env";
const HAS = "has.";
const ANSWERS = new Map(site.routes);
const SUMMARIES = new Map(site.cases);
const FAILURES = new Set(site.failures);

const failed = (row) => FAILURES.has(row.outcome);
const passed = (row) => row.outcome === "pass";
const hasVerdict = (row) => passed(row) || failed(row);
const caseOf = (row) => row.check.cases[0] ?? ENV;

const cells = site.cells.map(([id, ownAxes, ...values]) => ({ id, ownAxes, values, rows: [] }));
const cellsById = new Map(cells.map((cell) => [cell.id, cell]));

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
addDimension("device", distinct(site.checks, (check) => check.device).filter(Boolean).sort(), (row) => row.check.device);
addDimension("made with", site.makers, (row) => row.check.maker);
addDimension("axes", distinct(cells, (cell) => cell.ownAxes).filter(Boolean).sort(), (row) => row.cell.ownAxes);

const unpackLock = ([versions, lifted, emulated]) => ({ versions: new Map(versions), lifted, emulated });

const summaryRows = (() => {
  const locks = site.locks.map(unpackLock);
  const rows = [];
  for (let at = 0; at < site.tallies.length; at += 5) {
    const [cell, check, outcome, lock, count] = site.tallies.slice(at, at + 5);
    rows.push({ cell: cells[cell], check: site.checks[check], outcome: outcomes[outcome], lock: locks[lock], count });
  }
  return rows;
})();

/** Null until `loadTable` is done. */
let table = null;

async function loadTable() {
  const data = await load(site.files.table);
  table ??= unpackTable(data);
}

/** Releases wrap one message in different ways. It is still one cause. */
function causeKey(cause, outcome, text) {
  if (outcome !== "fail") return cause;
  const { words } = parseLine(text);
  return words.length > TELLING_WORDS ? words.join(" ") : cause;
}

function unpackTable(data) {
  const locks = data.locks.map(unpackLock);
  const messages = data.messages.map(([cause, outcome, text, known, outvoted, countsAs]) => ({ cause: causeKey(cause, outcome, text), text, known, outvoted, countsAs }));
  const checks = data.checks.map(([kind, name, operator, dtype]) => ({ ...data.checkKinds[kind], name, operator, dtype }));
  const rows = [];
  cells.forEach((cell, cellNumber) => {
    const packed = data.rows[cellNumber];
    cell.files = data.details[cellNumber];
    for (let at = 0; at < packed.length; at += 4) {
      const row = {
        cell,
        check: checks[packed[at]],
        outcome: outcomes[packed[at + 1]],
        lock: locks[packed[at + 2]],
        message: messages[packed[at + 3]],
        count: 1,
        position: cell.rows.length,
      };
      cell.rows.push(row);
      rows.push(row);
    }
  });
  const valuesOf = (pick) => distinct(checks, pick).filter(Boolean).sort();
  addDimension("case", valuesOf((check) => check.cases[0] ?? ENV), caseOf);
  addDimension("operator", valuesOf((check) => check.operator), (row) => row.check.operator);
  addDimension("type", valuesOf((check) => check.dtype), (row) => row.check.dtype);
  return { rows, rowsPerFile: data.rowsPerFile, differences: data.differences, versions: new Map(data.versions), cases: new Map(data.cases) };
}

/** The version of a package that a row had, whether its cell names it or the solver chose it. */
function versionIn(row, name) {
  return dimensions.get(name)?.ofCell?.(row.cell) ?? row.lock.versions.get(name);
}

function dimensionNamed(name) {
  if (!name.startsWith(HAS)) return dimensions.get(name);
  const packageName = name.slice(HAS.length);
  return { name, values: table?.versions.get(packageName) ?? [], of: (row) => versionIn(row, packageName) };
}

/** The rows that have these values. `filters` are pairs of a dimension's name and a value. */
function select(filters, among = table.rows) {
  let rows = among;
  for (const [name, value] of filters) {
    const dimension = dimensionNamed(name);
    rows = rows.filter((row) => dimension.of(row) === value);
  }
  return rows;
}

function valuesAmong(dimension, rows) {
  const found = new Set(rows.map(dimension.of));
  return dimension.values.filter((value) => found.has(value));
}

const axesOfCell = (cell) => varying.filter((axis) => axis.ofCell(cell) != null);

/** A cell in the fewest words that tell it from the others. */
function cellName(cell) {
  const named = varying.length ? axesOfCell(cell) : axes;
  return named.map((axis) => `${axis.name} ${axis.ofCell(cell)}`).join(" · ") || cell.id;
}
