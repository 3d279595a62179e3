// What the packages declare, against what was measured.

function liftedCellCard({ cell: id, pins }) {
  const cell = cellsById.get(id);
  const sum = new Sum(cell.rows);
  return h(
    "article.card.cell",
    h("a", { href: changed([["cell", id]]) }, sign(sum.state), cellName(cell)),
    h("p.pin", pins.join(" ")),
    h("p.soft.small", inWords(sum.checks)),
  );
}

function pinsPage() {
  const filters = filtersOf("is.");
  const rows = select(filters);
  const chosen = new Set(rows.map((row) => row.cell.id));
  const lifted = (fate) => table.lifted.filter((one) => one.fate === fate && chosen.has(one.cell));
  const failures = (isLifted) => findingsOf(rows.filter((row) => failed(row) && isLifted === row.place.lifted));
  const part = (id, title, intro, items, make, none) => {
    if (!items.length && !none) return null;
    return withId(id, section(title, intro, items.length ? paged(items, make, 8) : empty(none)));
  };
  return [
    heading("Declared against measured", "Version pins can be wrong in both directions.", ["pin", "cell", "check"]),
    h(".controls.card", h(".fields", filterFields([...packageFilters(), "case"], filters, table.rows))),
    part("forbidden", "The pins forbid it, and it works", "Installed with a pin lifted, and nothing failed.",
      lifted("works"), liftedCellCard, "No cell with a lifted pin is known to work."),
    part("no-worse", "The pins forbid it, and it is no worse",
      "Each check that fails here fails in the same way in a cell that the pins allow.", lifted("no-worse"), liftedCellCard),
    part("worse", "The pins forbid it, and it fails",
      "Every check that ran here fails, or one fails as it does in no cell that the pins allow.", lifted("worse"), liftedCellCard),
    part("unknown", "The pins forbid it, and it is not known to work",
      "No check shows that it works, or cells disagree on its outputs.", lifted("unknown"), liftedCellCard),
    part("rightly", "What fails where the pins forbid it", null, failures(true), findingCard),
    part("untried", "The pins forbid it, and it was not tried", null, findingsOf(rows.filter((row) => row.outcome === "conflict")), findingCard),
    part("allowed", "The pins allow it, and it fails", "No pin had to be lifted for these.",
      failures(false), findingCard, "Nothing that the pins allow has failed."),
  ];
}
