// What the packages declare, against what was measured.

function pinsPage() {
  const allowed = findingsOf([], (outcome, lifted) => FAILED[outcome] && !lifted);
  const forbidden = findingsOf([], (outcome, lifted) => FAILED[outcome] && lifted);
  const untried = findingsOf([], (outcome) => outcomes[outcome] === "conflict");
  const sum = sumOf([], cells.filter((cell) => cell.lifted.length));
  const install = questions.indexOf("install");
  const failedAnyway = new Set(allowed.flatMap(({ cause, hits }) => hits.map(({ check }) => `${cause} ${check.position}`)));
  const worse = new Set(forbidden.flatMap(({ cause, hits }) => hits
    .filter(({ check }) => !failedAnyway.has(`${cause} ${check.position}`)).map((hit) => hit.cell)));
  const ranCases = (cell) => {
    const own = sumOf([], [cell]);
    return own.all.passed > own.answers[install].passed;
  };
  const working = [...sum.cells].filter(([cell, counts]) => !counts.failed && ranCases(cell));
  const noWorse = [...sum.cells].filter(([cell, counts]) => counts.failed && !worse.has(cell) && ranCases(cell));
  const stackCard = ([cell, counts]) => h(
    "article.card.stack",
    h("a", { href: changed([["cell", cell.id]]) }, sign(counts.state), cellName(cell)),
    h("p.soft.small", `${inWords(counts)} · lifted by ${cell.lifted.join(", ")}`),
  );
  const part = (id, title, intro, items, make, none) => {
    const element = section(title, intro, items.length ? paged(items, make, 8) : empty(none));
    element.id = id;
    return element;
  };
  return [
    heading("Declared against measured", "Version pins can be wrong in both directions."),
    part("allowed", "The pins allow it, and it fails", "These install without a complaint.",
      allowed, findingCard, "Nothing that the pins allow has failed."),
    part("forbidden", "The pins forbid it, and it works", "Installed with a pin patched or relaxed, and nothing failed.",
      working, stackCard, "No stack with a lifted pin ran without a failure."),
    noWorse.length > 0 && part("no-worse", "The pins forbid it, and it is no worse",
      "Each check that fails here fails in the same way in a stack that the pins allow.", noWorse, stackCard),
    forbidden.length > 0 && part("rightly", "The pins forbid it, and it fails", null, forbidden, findingCard),
    untried.length > 0 && part("untried", "The pins forbid it, and it was not tried", null, untried, findingCard),
  ];
}
