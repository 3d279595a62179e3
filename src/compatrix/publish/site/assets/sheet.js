// The sheet that opens over a page: what was found in a selection, and one check in full.

const MAX_CHOICES = 400;

function sheet(params) {
  const filters = filtersOf("at.");
  const named = cellsById.get(params.get("cell"));
  if (!filters.length && !params.has("cell")) return null;
  const isNamed = (hit) => hit.cell === named && checkName(hit.check) === params.get("check");
  const wholeCause = params.has("cause");
  const among = filters.length || wholeCause ? cells : named ? [named] : [];
  let findings = findingsOf(filters, undefined, among);
  if (wholeCause) findings = findings.filter((finding) => finding.hits.some(isNamed));
  const finding = params.has("check") ? findings.find((one) => one.hits.some(isNamed)) : findings[0];
  const title = filters.map((pair) => pair.join(" ")).join(" · ") || (named ? cellName(named) : "Not found");
  const top = h(".top", h("h2", { id: "sheet-title" }, title),
    h("button", { id: "close", onclick: () => go(changed([])) }, "Close"));
  if (!finding) return [top, empty("This publication has no such check.")];
  const hit = finding.hits.find(isNamed) ?? finding.hits[0];
  const urlFor = (other) => changed([
    ...prefixed("at.", filters), ["cause", params.get("cause")],
    ["cell", other.cell.id], ["check", checkName(other.check)],
  ]);
  return [
    top,
    !wholeCause && questionCards(sumOf(filters, among)),
    findings.length > 1 && h("nav.found", { "aria-label": "Findings" }, findings.map((one) => h(
      "a",
      { href: urlFor(one.hits[0]), "aria-current": one === finding && "true" },
      tag(outcomes[one.outcome]), h("span.text", one.text || MEANINGS[outcomes[one.outcome]]),
      h("span.count", number(one.hits.length)),
    ))),
    hitChoice(finding.hits, hit, urlFor),
    later(hit.cell.file, (file) => checkInFull(hit, outcomes[finding.outcome], file)),
  ];
}

function hitChoice(hits, current, urlFor) {
  if (hits.length < 2) return null;
  const position = hits.indexOf(current);
  // A window around the current one, which moves on as its last entry is chosen.
  const start = Math.max(0, position - MAX_CHOICES / 2);
  const options = hits.slice(start, start + MAX_CHOICES).map(
    (hit, offset) => [String(start + offset), `${checkName(hit.check)} — ${cellName(hit.cell)}`],
  );
  const label = `Check ${number(position + 1)} of ${number(hits.length)} with this result`;
  return labelled(label, choice(label, "hit", options, String(position), (value) => go(urlFor(hits[value]))));
}

function checkInFull({ cell, check }, outcome, file) {
  const row = file.rows[check.position];
  const setting = file.settings[row.setting];
  const log = file.logs[row.log];
  const isWeb = /^https?:\/\//i.test(row.link ?? "");
  const facts = {
    Stack: axes.filter((axis) => axis.of(cell) != null).map((axis) => `${axis.name} ${axis.of(cell)}`).join(" · "),
    Date: row.time && date(row.time),
    "Last stage": row.stage,
    Execution: row.execution && row.execution + (row.seconds ? `, ${row.seconds.toFixed(1)} s` : ""),
    "Ran in": row.reused_from && `${row.reused_from}, whose result is reused here`,
    "Pins patched by": setting.patches.join(", "),
    "Pins lifted on": setting.relaxed.join(", "),
    Machine: setting.machine,
    GPU: setting.gpu,
    Report: isWeb ? h("a", { href: row.link, rel: "noreferrer" }, row.link) : row.link,
  };
  return h(
    "article.check",
    h("h3", tag(outcome), row.known && h("span.tag", "known"), checkName(check)),
    h("p.soft", MEANINGS[outcome]),
    row.cause && h("p.cause", row.cause),
    h("dl.facts", Object.entries(facts).map(([name, value]) => (value ? [h("dt", name), h("dd", value)] : null))),
    copyable("Install this stack", setting.install, "install"),
    copyable("Repeat this check", row.command, "command"),
    copyable("Log", log, "log"),
    setting.packages.length > 0 && [
      h("h4", plural(setting.packages.length, "package")),
      h("ul.packages", setting.packages.map((text) => h("li", text))),
    ],
  );
}

function copyable(title, text, kind) {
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
  return [h("h4", title, h("button.small", { onclick, "aria-label": `Copy: ${title}` }, "Copy")), block];
}
