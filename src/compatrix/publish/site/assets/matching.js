// Which failing rows printed what a reader has pasted.

/** A line needs this many words before it says which fault it is, whatever its exception's type. */
const TELLING_WORDS = 3;
const LOOSE_SHARE = 0.8;

/** What libraries put before a message, and word differently in each release and each call. */
const WRAPPERS = [
  /^.*?\b[\w.]*(Error|Exception|Warning): /,
  /^.*\[ONNXRuntimeError\] : \d+ : \w+ : /,
  /^(Load model from .*? failed:|Failed to load model with error:|Exception during initialization:)\s*/,
  // A C++ source location, and the function's signature.
  /^\S+\.(cc|cpp|h):\d+:? (.*?\w::[\w~]+\((?:[^()]|\([^()]*\))*\)( const)? )?/,
  /^(Fatal Python error: |.*?: line \d+: +\d+ )/,
];
const SCAFFOLDING = /^(Traceback \(most recent|During handling of the above|The above exception was|Current thread 0x|Extension modules:)/;

function withoutWrappers(line) {
  let rest = line.trim();
  for (const wrapper of WRAPPERS) rest = rest.replace(wrapper, "") || rest;
  return rest.replace(/ *\(core dumped\).*| \(Triggered internally at .*/, "");
}

/** Words and numbers. Paths and addresses differ on every machine, and are no part of a message. */
function tokensOf(text) {
  const parts = text.toLowerCase().split(/\s+/).filter((part) => part.split("/").length < 3);
  return parts.join(" ").replace(/0x[0-9a-f]+/g, " ").match(/[\p{L}_](?:\.?[\p{L}\d_])*|\d+(\.\d+)*|[!<>=]=/gu) ?? [];
}

const isWord = (token) => /^[\p{L}_]/u.test(token);
/** With a space at each end, so that `includes` finds whole tokens: `version 1` is not in `version 10`. */
const spaced = (tokens) => ` ${tokens.join(" ")} `;

function parseLine(text) {
  const message = tokensOf(withoutWrappers(text));
  // A traceback names the exception's module, and a cause does not.
  const whole = tokensOf(text.trim().replace(/^(\w+\.)+(?=\w+(:|$))/, ""));
  return { text, whole: spaced(whole), message: spaced(message), words: message.filter(isWord), size: message.length };
}

/** The lines of a paste that are messages. A traceback indents its frames and its source lines. */
function messageLines(query) {
  const lines = query.split(/\r?\n/).map((line) => line.replace(/^(E +|\[rank\d+\]: )/, "")).filter((line) => line.trim());
  const kept = lines.filter((line) => !/^\s/.test(line) || /^\s*[\w.]+(Error|Exception|Fail|InvalidArgument): /.test(line));
  return kept.filter((line) => !SCAFFOLDING.test(line)).map(parseLine);
}

/** `alone` says that the line is the whole query, which may then be a few words of a message. */
function isExact(asked, recorded, alone) {
  // One word, such as a bare `ImportError`, is the end of too many tracebacks.
  if (!asked.whole.trim().includes(" ")) return false;
  if (asked.whole === recorded.whole) return true;
  if (alone && asked.words.length > 1 && asked.size >= TELLING_WORDS && recorded.whole.includes(asked.whole)) return true;
  if (alone && asked.words.length > 1 && asked.message === recorded.message) return true;
  if (asked.words.length >= TELLING_WORDS && asked.message === recorded.message) return true;
  return recorded.words.length > TELLING_WORDS && asked.whole.includes(recorded.message);
}

/** Nearly the same words, whatever the numbers. In a short message every word counts. */
function isLoose(asked, recorded, alone) {
  if (alone && asked.whole.trim() && recorded.whole.includes(asked.whole)) return true;
  if (asked.words.length < TELLING_WORDS) return false;
  const words = new Set(recorded.words);
  const shared = asked.words.filter((word) => words.has(word)).length;
  if (asked.words.length < 8) return spaced(recorded.words).includes(spaced(asked.words));
  return shared >= LOOSE_SHARE * Math.max(asked.words.length, Math.min(recorded.words.length, 2 * asked.words.length));
}

/**
 * Findings that match, as {exact, loose}, each the best first and with the line that matched.
 * A match is exact if the row printed the paste's error, with the same numbers.
 */
function matches(query, wordings) {
  wordings.parsed ??= wordings.lines.map(parseLine);
  const harmless = new Set(wordings.harmless);
  const asked = messageLines(query);
  const error = errorLine(asked);
  const alone = !query.includes("\n");
  const found = wordings.parsed.map((recorded) => {
    if (SCAFFOLDING.test(recorded.text)) return { same: [], alike: false };
    const same = asked.filter((line) => isExact(line, recorded, alone));
    return { same, alike: same.length > 0 || (error != null && isLoose(error, recorded, alone)) };
  });

  const [exact, loose] = [new Map(), new Map()];
  for (const [position, cause, ...logged] of wordings.rows) {
    const lines = [cause, ...logged].filter((line) => found[line].alike);
    if (!lines.length) continue;
    const best = lines.find((line) => found[line].same.includes(error) && (line === cause || !harmless.has(line)));
    const shared = new Set(lines.flatMap((line) => found[line].same)).size;
    // Of two that share as much with the paste, the one with fewer errors that it lacks fits better.
    const lacking = logged.filter((line) => isRaised(wordings.parsed[line]) && !found[line].same.length).length;
    const score = shared + Number(best === cause) - lacking / 100;
    const match = { text: wordings.lines[best ?? lines[0]], score };
    (best == null ? loose : exact).set(table.rows[position], match);
  }
  return { exact: ranked(exact), loose: ranked(loose) };
}

const isRaised = (line) => /^\s*([\w.]*(Error|Exception|Fail|InvalidArgument|NotImplemented)\w*|Fatal Python error): \S/.test(line.text);

/** The line of a paste that says what went wrong: its last exception that has a message. */
function errorLine(lines) {
  return lines.findLast(isRaised) ?? lines.findLast((line) => line.words.length >= TELLING_WORDS) ?? lines.at(-1);
}

/** Equal for rows that have one message with the same numbers, however it was wrapped. */
function exactCause({ outcome, message }) {
  if (outcome === "mismatch") return message.cause;
  message.exact ??= `${outcome} ${parseLine(message.text).message}`;
  return message.exact;
}

function ranked(matched) {
  const findings = findingsOf([...matched.keys()], exactCause);
  for (const finding of findings) finding.match = matched.get(finding.rows[0]);
  return findings.sort((a, b) => b.match.score - a.match.score);
}
