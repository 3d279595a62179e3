// The pieces that several pages are made of.

const SIGNS = { pass: "✓", partial: "◐", fail: "✕", gap: "–" };
const MEANINGS = {
  pass: "It ran to its last stage, and whatever it compared agreed.",
  fail: "It raised an error or exited non-zero.",
  mismatch: "It ran, and gave other numbers.",
  crash: "It was killed by a signal or the memory limit.",
  timeout: "It ran out of time.",
  flaky: "Repeats of it disagree.",
  blocked: "It did not run, because what it stands on did not pass.",
  conflict: "Declared pins forbid it, so it was not installed.",
  unavailable: "The index has no such build.",
  unsupported: "These versions lack the route.",
  "not-run": "No machine has run it.",
  error: "The test machine failed. This says nothing about these versions.",
};

const stateOf = (outcome) => (outcome === "pass" ? "pass" : site.failures.includes(outcome) ? "fail" : "gap");
const sign = (state) => h(`span.sign.${state}`, { "aria-hidden": "true" }, SIGNS[state]);
const tag = (outcome) => h(`span.tag.${stateOf(outcome)}`, sign(stateOf(outcome)), outcome);
const section = (title, intro, ...body) => h("section", h("h2", title), intro && h("p.soft", intro), body);
const heading = (title, intro) => h(".heading", h("h1", title), h("p.soft", intro));
const empty = (text) => h("p.empty", text);

/** Counts as a sentence, in which a failure or a gap is always named. */
function inWords({ failed, passed, unrun, reason }) {
  if (!failed && !passed) return `nothing ran: ${reason}`;
  const parts = [[failed, "failed"], [passed, "passed"], [unrun, "did not run"]];
  return parts.filter(([count]) => count).map(([count, verb]) => `${number(count)} ${verb}`).join(", ");
}

function inShort({ state, failed, passed, total, reason }) {
  if (state === "gap") return reason;
  return state === "pass" ? number(total) : `${number(failed || passed)}/${number(total)}`;
}

function bar({ passed, failed, unrun }) {
  const parts = Object.entries({ pass: passed, fail: failed, gap: unrun }).filter(([, count]) => count);
  return h("span.bar", { "aria-hidden": "true" }, parts.map(([state, count]) => {
    const part = h(`span.${state}`);
    part.style.flexGrow = count;
    return part;
  }));
}

function questionCards(sum) {
  return h("dl.questions", questions.map((question, position) => {
    const counts = sum.answers[position];
    return counts.total > 0 && h(
      "div",
      h("dt", sign(counts.state), question),
      h("dd", bar(counts), inWords(counts)),
    );
  }));
}

/** A select. `options` are texts, or pairs of a value and its text. */
function choice(label, id, options, current, pick) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  // A link may name a value that has since left the matrix. It must not look like another.
  if (!pairs.some(([value]) => value === current)) pairs.push([current, `${current} (not measured)`]);
  return h(
    "select",
    { id, "aria-label": label, onchange: (event) => pick(event.target.value) },
    pairs.map(([value, text]) => h("option", { value, selected: value === current }, text)),
  );
}

const labelled = (label, control) => h("label.field", h("span", label), control);

/** The values that these cells have, on each axis that varies. */
function versionList(among) {
  return h("dl.versions", varying.map((axis) => {
    const values = valuesAmong(axis, among);
    const all = values.length === axis.values.length;
    return values.length > 0 && h(
      all ? ".all" : "div",
      h("dt", axis.name),
      h("dd", all ? `all ${values.length}` : listed(values, 12)),
    );
  }));
}

function findingCard(finding, ...more) {
  const among = distinct(finding.hits, (hit) => hit.cell);
  const cases = distinct(finding.hits, (hit) => hit.check.case);
  const [first] = finding.hits;
  const url = changed([["cause", "same"], ["cell", first.cell.id], ["check", checkName(first.check)]]);
  return h(
    "article.card.finding",
    h("p.about", tag(outcomes[finding.outcome]), finding.known && h("span.tag", "known"),
      h("span", `${plural(finding.hits.length, "check")} in ${plural(among.length, "stack")} · ${listed(cases, 4)}`)),
    h("a.cause", { href: url }, finding.text || "No cause was recorded"),
    finding.varies && h("p.soft.small", "The numbers in this message differ between runs."),
    versionList(among),
    more,
  );
}

/** A long list, shown a part at a time. */
function paged(items, make, size = 20) {
  const box = h(".list");
  const show = (start) => {
    box.append(...items.slice(start, start + size).map((item) => make(item)));
    const rest = items.length - start - size;
    if (rest <= 0) return;
    const onclick = ({ target }) => {
      target.remove();
      show(start + size);
      box.children[start + size].querySelector("a")?.focus();
    };
    box.append(h("button", { onclick }, `Show more (${number(rest)} left)`));
  };
  show(0);
  return box;
}

function table(head, rows) {
  return h(".scroll", h(
    "table.plain",
    h("thead", h("tr", head.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", rows.map(([first, ...rest]) => h("tr", h("th", { scope: "row" }, first), rest.map((value) => h("td", value))))),
  ));
}

function legend() {
  const entries = {
    pass: "every check passed",
    partial: "passed / all; the rest did not run",
    fail: "failed / all",
    gap: "nothing ran",
  };
  return h(
    "ul.legend",
    Object.entries(entries).map(([state, text]) => h("li", sign(state), text)),
    h("li", "· not in the matrix"),
    cells.some((cell) => cell.lifted.length) && h("li", "* declared pins lifted"),
    cells.some((cell) => cell.emulated) && h("li", "† emulated"),
  );
}
