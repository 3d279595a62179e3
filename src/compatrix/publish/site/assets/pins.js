// What the packages declare, against what was measured.

function liftedCellCard(cell) {
  const sum = new Sum(cell.rows);
  const lifted = new Set(cell.rows.flatMap((row) => row.lock.lifted));
  return h(
    "article.card.cell",
    h("a", { href: changed([["cell", cell.id]]) }, sign(sum.state), cellName(cell)),
    h("p.soft.small", `${inWords(sum.checks)} · lifted: ${[...lifted].join(", ")}`),
  );
}

function pinsPage() {
  const failures = table.rows.filter(failed);
  const allowed = failures.filter((row) => !row.lock.lifted.length);
  const forbidden = failures.filter((row) => row.lock.lifted.length);
  const untried = table.rows.filter((row) => row.outcome === "conflict");
  const faultOf = (row) => `${row.message.cause} ${row.check.name}`;
  const failsAnyway = new Set(allowed.map(faultOf));
  const worse = new Set(forbidden.filter((row) => !failsAnyway.has(faultOf(row))).map((row) => row.cell));
  const tried = cells.filter((cell) => isLifted(cell) && new Sum(cell.rows).checks.passed);
  const working = tried.filter((cell) => !failuresIn(cell));
  const noWorse = tried.filter((cell) => failuresIn(cell) && !worse.has(cell));
  const part = (id, title, intro, items, make, none) => {
    if (!items.length && !none) return null;
    return Object.assign(section(title, intro, items.length ? paged(items, make, 8) : empty(none)), { id });
  };
  return [
    heading("Declared against measured", "Version pins can be wrong in both directions.", ["pin", "cell", "check"]),
    part("allowed", "The pins allow it, and it fails", "These install without a complaint.",
      findingsOf(allowed), findingCard, "Nothing that the pins allow has failed."),
    part("forbidden", "The pins forbid it, and it works", "Installed with a pin lifted, and nothing failed.",
      working, liftedCellCard, "No cell with a lifted pin ran without a failure."),
    part("no-worse", "The pins forbid it, and it is no worse",
      "Each check that fails here fails in the same way in a cell that the pins allow.", noWorse, liftedCellCard),
    part("rightly", "The pins forbid it, and it fails", null, findingsOf(forbidden), findingCard),
    part("untried", "The pins forbid it, and it was not tried", null, findingsOf(untried), findingCard),
  ];
}
