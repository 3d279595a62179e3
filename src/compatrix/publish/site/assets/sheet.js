// The sheet that opens over a page: what was found in a selection, and one check in full.

const MAX_CHOICES = 400;

const hasSheet = (params) => [...params.keys()].some((key) => SHEET_KEYS.test(key));

function sheet(params) {
  const filters = filtersOf("at.");
  const cell = cellsById.get(params.get("cell"));
  const named = rowAt(params.get("cell"), params.get("check"));
  const wholeCause = params.has("cause");
  let rows = filters.length ? select(filters) : cell?.rows ?? [];
  if (wholeCause) {
    const findingOf = (row) => (params.get("cause") === "exact" ? row.ending.part : row.ending.part?.whole);
    rows = named ? table.rows.filter((row) => findingOf(row) === findingOf(named)) : [];
  }
  const found = findingsOf(rows, (row) => row.ending.part);
  const finding = params.has("check") ? found.find((one) => one.rows.includes(named)) : found[0];
  const title = filters.map((pair) => pair.join(" ").replace(HAS, "")).join(" · ") || (cell ? cellName(cell) : "Not found");
  const top = h(".top", h("h2", { id: "sheet-title" }, title), h("button", { id: "close", onclick: () => go(changed([])) }, "Close"));
  if (!finding) return [top, empty("This publication has no such check.")];

  // Of passes, a case says more than an installation.
  const leading = (one) => one.rows.find((row) => row.check.route !== ENV && !isMeasurement(row)) ?? one.rows[0];
  const row = params.has("check") ? named : leading(finding);
  const urlFor = (other) => changed([
    ...prefixed("at.", filters), ["cause", params.get("cause")], ["cell", other.cell.id], ["check", nameOf(other)],
  ]);
  const sum = new Sum(rows, filters);
  const file = table.details[Math.floor(row.position / table.rowsPerFile)];
  return [
    top,
    !wholeCause && [caveats(sum), questionCards(sum)],
    disagreementsIn([row, ...rows]).map(({ text }) => h("p.caveat", sign("refused"), text)),
    found.length > 1 && h("nav.found", { "aria-label": "Findings" }, more(found, Math.max(MAX_CHOICES, found.indexOf(finding) + 1), (one) => h(
      "a",
      { href: urlFor(leading(one)), "aria-current": one === finding && "true" },
      tag(one.rows[0].outcome), h("span.text", one.finding?.text || MEANINGS[one.rows[0].outcome]), h("span.count", number(one.rows.length)),
    ), null)),
    rowChoice(finding.rows, row, urlFor),
    later(load(file), (content) => checkInFull(row, content)),
  ];
}

/** What a reader must know before taking the passes of a sum for a yes. */
function caveats(sum) {
  return [
    sum.refusal && h("p.caveat", sign("refused"), sum.refusal.sentence, " It refuses such a model unless you set a lower one. See the ", h("a", { href: "#facts" }, "facts"), "."),
    sum.cpuPasses > 0 && h("p.soft", "What passed on a CPU is not counted here: it says nothing about CUDA."),
  ];
}

function rowChoice(rows, current, urlFor) {
  if (rows.length < 2) return null;
  const position = rows.indexOf(current);
  // A window around the current one, which moves on as its last entry is chosen.
  const start = Math.max(0, position - MAX_CHOICES / 2);
  const options = rows.slice(start, start + MAX_CHOICES).map((row, offset) => [String(start + offset), rowName(row)]);
  const label = `Check ${number(position + 1)} of ${number(rows.length)} with this result`;
  return labelled(label, choice(label, "hit", options, String(position), (value) => go(urlFor(rows[value]))));
}

function checkInFull(row, file) {
  const { cell, place, check, outcome } = row;
  const [[settings, settingNumbers], own] = file;
  const at = row.position % table.rowsPerFile;
  const setting = settings[settingNumbers[at]];
  const stored = { ...row.ending.about, log: "", ...own[at] };
  const builds = new Map(Object.entries(setting.builds));
  const isWeb = /^https?:\/\//i.test(stored.link ?? "");
  const summary = SUMMARIES.get(caseOf(row));
  const facts = {
    Case: check.route !== ENV && [caseLink(caseOf(row)), summary && `: ${summary}`],
    Cell: axes.filter((axis) => axis.ofCell(cell) != null).map((axis) => `${axis.name} ${axis.ofCell(cell)}`).join(" · "),
    "Made with": place.maker,
    Device: row.device,
    Date: stored.time && date(stored.time),
    "Last stage": stored.stage,
    "Compared with": stored.witness,
    Inputs: stored.inputs && (stored.inputs === "generated" ? "made up by compatrix" : "given by the case"),
    Measured: Object.entries(stored.metrics ?? {}).map((pair) => pair.join(" ")).join(", "),
    "Blocked by": stored.blocked_by,
    Execution: setting.execution && setting.execution + (stored.seconds ? `, ${stored.seconds.toFixed(1)} s` : ""),
    Reused: stored.reused_from && (stored.reuse ?? `one or more steps, from ${stored.reused_from}`),
    "Pins patched by": setting.patches.join(", "),
    "Pins lifted on": setting.relaxed.join(", "),
    Machine: setting.machine,
    GPU: place.gpu,
    Report: isWeb ? h("a", { href: stored.link, rel: "noreferrer" }, stored.link) : stored.link,
  };
  return h(
    "article.check",
    h("h3", tag(outcome), stored.known && knownTag(), nameOf(row)),
    h("p.soft", MEANINGS[outcome]),
    stored.cause && h("p.cause", stored.cause),
    h("dl.facts", Object.entries(facts).map(([name, value]) => (value ? [h("dt", name), h("dd", value)] : null))),
    repeatCommands(row, setting, stored.command),
    copyable("Install this cell", setting.install, "install", "Without compatrix."),
    copyable("Log", stored.log, "log"),
    packageList(place.packages.map(([name, version]) => [name, version, builds.get(name)]), ""),
    packageList(Object.entries(setting.otherPackages), place.maker ? " in the maker" : " in the baseline"),
  );
}

const shellWord = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`);

function repeatCommands({ check }, { flags, itemAlone }, recorded) {
  const inClone = (title) => copyable(title, recorded, "recorded", "This needs the project's own files, so run it in a clone.");
  const about = table.cases.get(check.case);
  if (!check.flags || flags == null || (check.case && !about?.argument)) return inClone("Repeat this check");
  const argument = about && shellWord(itemAlone && check.item ? `${about.argument}::${check.item}` : about.argument);
  const command = ["compatrix run", argument, check.flags, flags, "--fresh --no-reuse"].filter(Boolean).join(" ");
  let note = "In an empty folder. compatrix is installed with `pip install .` in a clone of its repository.";
  if (about && !about.argument.startsWith("builtin:")) note += ` First save the case's source there as ${about.argument}.`;
  if (about && !about.confirmed) note += " It runs the case as it is today, which may not be the text that gave this result.";
  return [
    copyable("Repeat this check", command, "command", note),
    about && !about.confirmed && inClone("The command that gave it"),
  ];
}

function packageList(packages, where) {
  if (!packages.length) return null;
  return [h("h4", plural(packages.length, "package") + where), h("ul.packages", packages.map((words) => h("li", words.join(" ").trim())))];
}
