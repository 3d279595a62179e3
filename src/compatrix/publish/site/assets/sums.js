// Counts the rows that a reader has chosen. The words for them are looked up in the rules of sums.py.

const REFUSALS = new Map(site.facts.refusals.map(
  ([onnx, runtime, words, sentence]) => [`${onnx} ${runtime}`, { words, sentence }],
));

/** The state and the words of the first rule that fits these counts and texts. */
function lookUp(values) {
  const [, state, words] = site.rules.find(([needed]) => needed.every((name) => values[name]));
  return { state, words: words.replace(/\{(\w+)\}/g, (_, name) => (Number.isInteger(values[name]) ? number(values[name]) : values[name])) };
}

class Counts {
  present = new Set();
  total = 0;
  passed = 0;
  failed = 0;

  add(outcome, count) {
    this.present.add(outcome);
    this.total += count;
    if (outcome === "pass") this.passed += count;
    else if (FAILURES.has(outcome)) this.failed += count;
  }

  get unrun() { return this.total - this.passed - this.failed; }

  get values() {
    return { failed: this.failed, passed: this.passed, total: this.total, reason: site.reasons.find((one) => this.present.has(one)) };
  }

  get state() { return lookUp(this.values).state; }

  get words() { return lookUp(this.values).words; }
}

/** Such a pass says that limits were found, and not that the versions work together. */
const isMeasurement = (row) => passed(row) && row.check.measures;

/** What the Facts page holds against these versions of onnx and onnxruntime, if both are named. */
function refusalOf(filters) {
  const asked = new Map(filters);
  return asked.has("case") ? undefined : REFUSALS.get(`${asked.get("onnx")} ${asked.get("onnxruntime")}`);
}

/** What some rows come to. Installations are counted apart from the checks of cases. */
class Sum {
  checks = new Counts();
  installs = new Counts();
  answers = new Map(questions.map((question) => [question, new Counts()]));
  measurements = 0;
  /** Passes that are left out, because a pass on a CPU is no answer about CUDA. */
  cpuPasses = 0;
  /** Passes whose outputs another cell contradicts. */
  disagreeing = 0;
  lifted = false;
  emulated = false;

  /** `filters` are the values that were asked about, which chose the rows. */
  constructor(rows, filters = []) {
    const aboutCuda = filters.some(([name, value]) => name.replace(HAS, "") === "cuda" && value !== "cpu")
      && !rows.some((row) => failed(row) && row.device !== "cuda");
    this.refusal = refusalOf(filters);
    for (const row of rows) this.add(row, aboutCuda);
    const { checks, installs, cpuPasses, measurements, disagreeing } = this;
    Object.assign(this, lookUp({
      ...checks.values,
      reason: site.reasons.find((one) => checks.present.has(one) || installs.present.has(one)),
      refusal: this.refusal?.words, failedInstalls: installs.failed, installs: installs.total, cpuPasses, measurements, disagreeing,
    }));
  }

  add(row, aboutCuda) {
    this.lifted ||= row.place.lifted;
    this.emulated ||= row.place.emulated;
    if (aboutCuda && passed(row) && row.device !== "cuda") {
      this.cpuPasses += row.count;
    } else if (isMeasurement(row)) {
      this.measurements += row.count;
    } else {
      (row.check.route === ENV ? this.installs : this.checks).add(row.outcome, row.count);
      if (row.disagrees) this.disagreeing += row.count;
      for (const [question, answer] of ANSWERS.get(row.check.route)[row.outcome]) this.answers.get(question).add(answer, row.count);
    }
  }

  /** The questions that some row answers, each with its counts. */
  get answered() { return [...this.answers].filter(([, counts]) => counts.total); }

  get marks() { return (this.lifted ? "*" : "") + (this.emulated ? "†" : ""); }
}
