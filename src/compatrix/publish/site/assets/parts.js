// The pieces that several pages are made of.

const MEANINGS = {
  pass: "It ran to its last stage, and whatever it compared agreed.",
  fail: "It raised an error or exited non-zero.",
  mismatch: "It ran with no error, and gave wrong numbers.",
  crash: "It was killed by a signal or the memory limit.",
  timeout: "It ran out of time.",
  flaky: "Repeats of it disagree.",
  blocked: "It did not run, because something that it needs did not pass.",
  conflict: "The packages' own version pins forbid this cell, so it was not installed.",
  unavailable: "The package index has no such build.",
  unsupported: "These versions lack the feature.",
  "not-run": "No machine has run it as it is now.",
  error: "The test machine failed. This says nothing about these versions.",
};
const WORDS = {
  cell: "one combination of versions, installed together",
  case: "a small model or script",
  route: "one way to run, compile or export a case",
  check: "one case along one route in one cell",
  pin: "a version bound that a package declares",
};
const QUESTIONS = {
  install: "the cell installs and imports",
  run: "the case runs",
  compile: "torch.compile takes it",
  export: "it exports, and the file runs",
  match: "the numbers agree",
};

function stateOf(outcome) {
  if (outcome === "pass") return "pass";
  return FAILURES.has(outcome) ? "fail" : "gap";
}

const sign = (state) => h(`span.sign.${state}`, { "aria-hidden": "true" }, site.signs[state]);
const tag = (outcome) => h(`span.tag.${stateOf(outcome)}`, { title: MEANINGS[outcome] }, sign(stateOf(outcome)), outcome);
const knownTag = () => h("span.tag", { title: "The matrix lists this failure as expected." }, "known");
const section = (title, intro, ...body) => h("section", h("h2", title), intro && h("p.soft", intro), body);
const withId = (id, element) => Object.assign(element, { id });
const empty = (...text) => h("p.empty", text);
const caseLink = (name) => h("a", { href: urlOf("cases", [["name", name]]) }, name);
const joined = (items, joint) => items.map((item, position) => [position > 0 && joint, item]);

/** The meaning of the words that a page uses. */
const glossary = (...words) => h("p.words", words.map((word) => h("span", "A ", h("b", word), ` is ${WORDS[word]}. `)));
const heading = (title, intro, words = []) => h(".heading", h("h1", title), h("p.soft", intro), words.length > 0 && glossary(...words));

/** Counts as a sentence, in which a failure or a gap is always named. */
function inWords(counts) {
  if (!counts.failed && !counts.passed) return `nothing ran${counts.words ? `: ${counts.words}` : ""}`;
  const parts = [[counts.failed, "failed"], [counts.passed, "passed"], [counts.unrun, "did not run"]];
  return parts.filter(([count]) => count).map(([count, verb]) => `${number(count)} ${verb}`).join(", ");
}

function bar(counts) {
  const element = h("span.bar", { "aria-hidden": "true" });
  for (const [state, count] of [["pass", counts.passed], ["fail", counts.failed], ["gap", counts.unrun]]) {
    if (count) element.appendChild(h(`span.${state}`)).style.flexGrow = count;
  }
  return element;
}

function questionCards(sum) {
  return h("dl.questions", sum.answered.map(([question, counts]) => h(
    "div",
    h("dt", sign(counts.state), question),
    h("dd", h("i", QUESTIONS[question]), bar(counts), inWords(counts)),
  )));
}

/** Which cases some rows ran, so that no square is taken for more than it measured. */
function whatRan(names) {
  if (!names.length) return h("p.ran", "No case ran.");
  if (names.length > 4) return h("details.ran", h("summary", `Ran ${names.length} cases`), joined(names.map(caseLink), ", "));
  return h(".ran", names.map((name) => h("p", "Ran ", caseLink(name), SUMMARIES.get(name) ? `: ${SUMMARIES.get(name)}` : ".")));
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

/** A select that is kept in the URL under `key`. Choosing in it clears the keys in `resets`. */
function field(label, key, options, current, resets = []) {
  const pick = (value) => go(changed([[key, value], ...resets.map((other) => [other, ""])]));
  return labelled(label, choice(label, key, options, current, pick));
}

/** A select for each of these dimensions. It marks the values that would leave none of `rows`. */
function filterFields(names, filters, rows) {
  const current = new Map(filters);
  return [...new Set([...names, ...current.keys()])].map((name) => {
    const dimension = dimensionNamed(name);
    const others = filters.filter(([other]) => other !== name);
    const present = new Set(valuesAmong(dimension, select(others, rows)));
    if (!current.has(name) && !dimension.values.some((value) => present.has(value))) return null;
    const options = dimension.values.map((value) => [value, present.has(value) ? value : `${value} (none)`]);
    return field(name.replace(HAS, ""), `is.${name}`, [["", "all"], ...options], current.get(name) ?? "");
  });
}

/** Says that filters left nothing of `rows`, and offers each way back to something. */
function nothingLeft(text, filters, rows) {
  const without = (dropped) => changed(dropped.map(([name]) => [`is.${name}`, ""]));
  const links = [];
  for (const filter of filters) {
    if (select(filters.filter((other) => other !== filter), rows).length) {
      links.push(h("a", { href: without([filter]) }, `Drop ${filter.join(" ").replace(HAS, "")}`));
    }
  }
  if (filters.length && !links.length) links.push(h("a", { href: without(filters) }, "Drop every filter"));
  return empty(text, " ", joined(links, " · "));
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

const overflowWatch = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.isConnected) target.previousSibling.hidden = target.scrollWidth <= target.clientWidth + 1;
    else overflowWatch.unobserve(target);
  }
});

/** A box in which a wide table scrolls, and which says so when it does. */
function scrolling(element, columns) {
  const box = h(".scroll", element);
  overflowWatch.observe(box);
  return h("div", h("p.sideways", { hidden: "" }, `${columns} columns: scroll sideways →`), box);
}

function plainTable(head, rows) {
  const line = ([first, ...rest]) => h("tr", h("th", { scope: "row" }, first), rest.map((value) => h("td", value)));
  return scrolling(h(
    "table.plain",
    h("thead", h("tr", head.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", rows.map(line)),
  ), head.length);
}

function copyable(title, text, kind, note) {
  if (!text) return null;
  const block = h(`pre.${kind}`, { tabindex: 0 }, text);
  const onclick = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      // The browser lends no clipboard to a page served over plain http.
      getSelection().selectAllChildren(block);
      target.textContent = "Selected";
    }
  };
  // The root cause is at the end of a log.
  if (kind === "log") requestAnimationFrame(() => { block.scrollTop = block.scrollHeight; });
  const button = h("button.small", { onclick, "aria-label": `Copy: ${title}` }, "Copy");
  return [h("h4.copy", title, button), note && h("p.soft.small", note), block];
}
