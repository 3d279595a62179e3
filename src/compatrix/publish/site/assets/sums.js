// Rows counted, and the few words that a square says of them. sums.py follows the same rules.

const REFUSALS = new Map(site.facts.refusals.map(
  ([onnx, runtime, words, sentence]) => [`${onnx} ${runtime}`, { words, sentence }],
));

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

  get state() {
    if (this.failed) return "fail";
    if (!this.passed) return "gap";
    return this.unrun ? "partial" : "pass";
  }

  /** Every number says what it counts. */
  get words() {
    if (this.failed) return `${number(this.failed)} of ${number(this.total)} fail`;
    if (!this.passed) return reasonAmong(this.present);
    return this.unrun ? `${number(this.passed)} of ${number(this.total)} ran` : `${number(this.passed)} pass`;
  }
}

/** Why nothing ran. What is blocked only follows from another row, which has the reason. */
function reasonAmong(present) {
  const reasons = outcomes.filter((outcome) => present.has(outcome) && outcome !== "pass");
  return reasons.find((outcome) => outcome !== "blocked") ?? reasons[0] ?? "not-run";
}

/** Such a pass says that limits were found, and not that the versions work together. */
const isMeasurement = (row) => passed(row) && row.check.cases[0] === site.limitsCase;

/** What the Facts page holds against these versions of onnx and onnxruntime, if both are named. */
function refusalOf(filters) {
  const asked = new Map(filters);
  return asked.has("case") ? undefined : REFUSALS.get(`${asked.get("onnx")} ${asked.get("onnxruntime")}`);
}

/** What some rows come to. Installations are counted apart from the checks of cases. */
class Sum {
  checks = new Counts();
  installs = new Counts();
  answers = questions.map(() => new Counts());
  measurements = 0;
  /** Passes that are left out, because a pass on a CPU is no answer about CUDA. */
  cpuPasses = 0;
  ranOnGpu = false;
  lifted = false;
  emulated = false;

  /** `filters` are the values that were asked about, which chose the rows. */
  constructor(rows, filters = []) {
    const aboutCuda = filters.some(([name, value]) => name.replace(HAS, "") === "cuda" && value !== "cpu");
    this.refusal = refusalOf(filters);
    for (const row of rows) this.add(row, aboutCuda);
  }

  add(row, aboutCuda) {
    this.lifted ||= row.lock.lifted.length > 0;
    this.emulated ||= row.lock.emulated;
    this.ranOnGpu ||= row.check.device === "cuda" && hasVerdict(row);
    if (aboutCuda && passed(row) && row.check.device !== "cuda") {
      this.cpuPasses += row.count;
    } else if (isMeasurement(row)) {
      this.measurements += row.count;
    } else {
      (row.check.route === ENV ? this.installs : this.checks).add(row.outcome, row.count);
      for (const [question, answer] of ANSWERS.get(row.check.route)[outcomes.indexOf(row.outcome)]) {
        this.answers[question].add(outcomes[answer], row.count);
      }
    }
  }

  /** `fail`, `refused`, `pass`, `partial` (passes and gaps), or `gap` if nothing ran. */
  get state() {
    const { checks, installs } = this;
    if (checks.failed || installs.failed) return "fail";
    if (this.refusal) return "refused";
    const complete = !checks.unrun && !installs.unrun;
    if (checks.passed) return complete ? "pass" : "partial";
    return complete && !this.cpuPasses && (installs.total || this.measurements) ? "pass" : "gap";
  }

  get words() {
    const { state, checks, installs } = this;
    if (checks.failed) return checks.words;
    if (state === "fail") return "install fails";
    if (this.refusal) return this.refusal.words;
    if (state === "partial") return `${number(checks.passed)} of ${number(checks.total)} ran`;
    if (state === "gap") return this.cpuPasses ? "no GPU" : reasonAmong(new Set([...checks.present, ...installs.present]));
    if (checks.passed) return checks.words;
    return this.measurements ? "measured" : "installs";
  }

  get marks() { return (this.lifted ? "*" : "") + (this.emulated ? "†" : ""); }
}
