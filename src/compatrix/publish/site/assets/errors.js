// From a pasted error message to the versions that have it, and the nearest that do not.

const MAX_QUERY = 4000;
const GOOD_MATCH = 0.7;

/** Paths and addresses differ on every machine, and so are no part of a message. */
function wordsOf(text) {
  const tokens = text.toLowerCase().split(/\s+/).filter((token) => token.split("/").length < 3);
  return new Set(tokens.join(" ").replace(/0x[0-9a-f]+/g, " ").match(/[\p{L}_][\p{L}\d_]+|\d+(\.\d+)*/gu));
}

/** Causes by how much of one of their lines is in the query, or of the query in the line. */
function search(query, wordings) {
  const asked = wordsOf(query);
  const pasted = `\n${query}\n`.replace(/\s+\n/g, "\n");
  const lines = wordings.flatMap((texts, cause) => texts.map((text) => ({ cause, text, words: wordsOf(text) })));
  const causesWith = new Map();
  for (const { cause, words } of lines) {
    for (const word of words) causesWith.set(word, (causesWith.get(word) ?? new Set()).add(cause));
  }
  // A rare word says more. Numbers vary between runs, so they only choose among equals.
  const weight = (word) => (/^\d/.test(word) ? 0.1 : 1 / Math.sqrt(causesWith.get(word)?.size ?? 1));
  const total = (words) => [...words].reduce((sum, word) => sum + weight(word), 0);
  const whole = total(asked);
  const best = new Map();
  for (const { cause, text, words } of lines) {
    const shared = total([...words].filter((word) => asked.has(word)));
    // In `AssertionError: 0 != 0.0` the words say nothing, so a terse line must be quoted whole.
    const terse = [...words].filter((word) => !/^\d/.test(word)).length < 3;
    const quoted = pasted.includes(`\n${text}\n`) || pasted.includes(` ${text}\n`) || text.includes(query.trim());
    const score = quoted && asked.size ? 1 : terse ? 0 : Math.max(shared / total(words), shared / whole);
    if (score >= GOOD_MATCH && score > (best.get(cause)?.score ?? 0)) best.set(cause, { score, text });
  }
  return best;
}

/** The smallest changes of version after which a check with this cause passed. */
function nearest(finding) {
  const having = new Map();
  for (const { cell, check } of finding.hits) pushTo(having, cell, check);
  const steps = new Map(cells.map((cell) => [cell, varying.map((axis) => axis.values.indexOf(axis.of(cell)))]));
  const others = cells.filter((cell) => !having.has(cell));
  const moves = new Map();
  const cures = new Map();
  for (const [cell, own] of having) {
    const from = steps.get(cell);
    let least = Infinity;
    let closest = [];
    for (const other of others) {
      // One axis moved far is nearer than two moved a little.
      const distance = steps.get(other).reduce((sum, step, n) => sum + (step === from[n] ? 0 : 1000 + Math.abs(step - from[n])), 0);
      if (distance > least || !own.every((check) => passes(other, check))) continue;
      if (distance < least) [least, closest] = [distance, []];
      closest.push(other);
    }
    for (const other of closest) {
      const moved = varying.filter((axis) => axis.of(cell) !== axis.of(other));
      let text = moved.map((axis) => `${axis.name} ${axis.of(cell) ?? "any"} → ${axis.of(other) ?? "any"}`).join(", ");
      // Where the new version has the error too in some stack, the move alone is no cure.
      if (!cures.has(text)) cures.set(text, ![...having.keys()].some((one) => moved.every((axis) => axis.of(one) === axis.of(other))));
      if (!cures.get(text)) text += `, with ${cellName(other, moved)}`;
      if (!moves.has(text)) moves.set(text, { text, least, hit: { cell: other, check: own[0] } });
    }
  }
  return [...moves.values()].sort((a, b) => a.least - b.least).slice(0, 8);
}

function searchResults(query, wordings) {
  const best = search(query, wordings);
  const findings = findingsOf([], (_, __, cause) => best.has(cause));
  findings.sort((a, b) => best.get(b.cause).score - best.get(a.cause).score);
  if (!findings.length) return empty("No check in this matrix gave that error.");
  return paged(findings, (finding) => {
    const { text } = best.get(finding.cause);
    const moves = nearest(finding);
    return findingCard(
      finding,
      text !== finding.text && h("p.soft.small", "Matched: ", h("code", text)),
      h("h4", "The nearest that pass"),
      moves.length
        ? h("ul.moves", moves.map((move) => h("li", h("a", { href: checkUrl(hitAddress(move.hit)) }, sign("pass"), move.text))))
        : h("p.soft", "These checks passed in no other stack."),
    );
  }, 4);
}

function errorsPage(params) {
  const query = params.get("q") ?? "";
  const box = h("textarea", { id: "q", rows: 5, spellcheck: "false", placeholder: "One line, or the whole traceback" }, query);
  // The error is at the end of a traceback.
  const submit = () => go(changed([["q", box.value.trim().slice(-MAX_QUERY)]]));
  box.addEventListener("paste", () => setTimeout(submit));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    submit();
  });
  const failures = query ? [] : findingsOf([], (outcome) => FAILED[outcome]);
  return [
    heading("Look up an error", "Find the versions that have it, and the nearest that do not. What you paste stays in your browser."),
    h(".search", labelled("Error message", box), h("button.primary", { id: "search", onclick: submit }, "Search")),
    query && section("Matches", null, later(site.wordings, (wordings) => searchResults(query, wordings))),
    failures.length > 0 && section("Every cause", null, paged(failures, findingCard)),
  ];
}
