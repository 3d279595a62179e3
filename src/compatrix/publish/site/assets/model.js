// The verdicts, and sums over them. A "hit" is one check in one cell.

const site = document.getElementById("index").data;
const { cells, checks, outcomes, questions } = site;
const PASS = outcomes.indexOf("pass");
const FAILED = outcomes.map((outcome) => site.failures.includes(outcome));
const ANSWERS = new Map(site.answers);
/** A message is [the number of its cause, its text, whether it is a known failure]. */
const NO_MESSAGE = [null, "", false];
const [DOT, CAPITAL_A, SMALL_A] = [46, 65, 97];

/** What can be filtered or laid out: the cells' axes, then what tells checks apart. */
const dimensions = new Map();
site.axes.forEach(([name, values], position) => {
  dimensions.set(name, { name, values, ofCell: true, of: (cell) => cell.values[position] });
});
const axes = [...dimensions.values()];
const varying = axes.filter((axis) => axis.values.length > 1);
for (const name of ["case", "route", "device"]) {
  const values = [...new Set(checks.map((check) => check[name]))].filter((value) => value != null);
  if (!dimensions.has(name)) dimensions.set(name, { name, values, of: (_, check) => check[name] });
}
checks.forEach((check, position) => {
  Object.assign(check, { position, answers: ANSWERS.get(check.route) });
});
const cellsById = new Map(cells.map((cell) => [cell.id, cell]));
const checkName = (check) => [check.label, check.route].filter(Boolean).join(" · ");

/** Call `visit(cell, check, outcome, message, lifted)` for the hits that have these values. */
function scan(filters, visit, among = cells) {
  const tests = [...filters].filter(([name]) => dimensions.has(name));
  const fits = (ofCell, cell, check) => tests.every(([name, value]) => {
    const dimension = dimensions.get(name);
    return Boolean(dimension.ofCell) !== ofCell || dimension.of(cell, check) === value;
  });
  const wanted = checks.map((check) => fits(false, null, check));
  for (const cell of among) {
    if (!fits(true, cell)) continue;
    let next = 0;
    for (let position = 0; position < cell.outcomes.length; position++) {
      const code = cell.outcomes.charCodeAt(position);
      if (code === DOT) continue;
      const lifted = code < SMALL_A;
      const outcome = code - (lifted ? CAPITAL_A : SMALL_A);
      const message = outcome === PASS ? NO_MESSAGE : site.messages[cell.messages[next++]];
      if (wanted[position]) visit(cell, checks[position], outcome, message, lifted);
    }
  }
}

const passes = (cell, check) => cell.outcomes[check.position]?.toLowerCase().charCodeAt(0) - SMALL_A === PASS;

class Counts {
  each = new Uint32Array(outcomes.length);
  total = 0;
  failed = 0;

  add(outcome) {
    this.each[outcome]++;
    this.total++;
    if (FAILED[outcome]) this.failed++;
  }

  get passed() { return this.each[PASS]; }

  get unrun() { return this.total - this.passed - this.failed; }

  /** `fail`, `pass`, `partial` (passes and gaps), or `gap` if nothing ran. */
  get state() {
    if (this.failed) return "fail";
    if (!this.passed) return "gap";
    return this.unrun ? "partial" : "pass";
  }

  /** Why nothing ran. What is blocked only follows from another row, which has the reason. */
  get reason() {
    const present = outcomes.filter((_, outcome) => this.each[outcome]);
    return present.find((outcome) => outcome !== "blocked") ?? present[0] ?? "not-run";
  }
}

/** Hits summed up: in all, for each question, and for each cell. */
class Sum {
  all = new Counts();
  answers = questions.map(() => new Counts());
  cells = new Map();
  lifted = false;
  emulated = false;
  lastCell = null;
  lastCounts = null;

  add(cell, check, outcome, _, lifted) {
    this.all.add(outcome);
    const said = check.answers[outcome];
    for (let n = 0; n < said.length; n++) this.answers[said[n][0]].add(said[n][1]);
    if (cell !== this.lastCell) {
      this.lastCell = cell;
      this.cells.set(cell, (this.lastCounts = new Counts()));
      this.emulated ||= cell.emulated;
    }
    this.lastCounts.add(outcome);
    this.lifted ||= lifted;
  }

  cellsThat(state) {
    return [...this.cells].filter(([, counts]) => counts.state === state).map(([cell]) => cell);
  }
}

function sumOf(filters, among) {
  const sum = new Sum();
  scan(filters, sum.add.bind(sum), among);
  return sum;
}

/** Hits grouped by cause: failures, the commonest first; then gaps; then passes. */
function findingsOf(filters, keep = () => true, among = cells) {
  const groups = new Map();
  scan(filters, (cell, check, outcome, message, lifted) => {
    if (!keep(outcome, lifted, message[0])) return;
    const [cause, text, known] = message;
    if (!groups.has(cause)) groups.set(cause, { cause, outcome, text, known, varies: false, hits: [] });
    const group = groups.get(cause);
    group.hits.push({ cell, check });
    group.known &&= known;
    group.varies ||= text !== group.text;
  }, among);
  const rank = ({ outcome }) => {
    if (FAILED[outcome]) return 0;
    return outcome === PASS ? 3 : outcomes[outcome] === "blocked" ? 2 : 1;
  };
  return [...groups.values()].sort((a, b) => rank(a) - rank(b) || b.hits.length - a.hits.length);
}

const distinct = (hits, pick) => [...new Set(hits.map(pick))];

function valuesAmong(axis, among) {
  const found = new Set(among.map(axis.of));
  return axis.values.filter((value) => found.has(value));
}

/** A cell in the fewest words that tell it from the others. */
function cellName(cell, except = []) {
  const named = (varying.length ? varying : axes).filter((axis) => axis.of(cell) != null && !except.includes(axis));
  return named.map((axis) => `${axis.name} ${axis.of(cell)}`).join(" · ") || cell.id;
}
