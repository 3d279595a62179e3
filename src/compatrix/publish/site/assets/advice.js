// The nearest cells in which a failure is gone.

const MAX_MOVES = 8;

const rowsByCheck = (cell) => (cell.byCheck ??= new Map(cell.rows.map((row) => [row.check, row])));
const failuresIn = (cell) => (cell.failures ??= cell.rows.filter(failed).length);
const isLifted = (cell) => (cell.lifted ??= cell.rows.some((row) => row.lock.lifted.length));

/** Whether `other` passed the `failing` checks of `cell`, and ran every check that `cell` ran. */
function cures(cell, failing, other) {
  const theirs = rowsByCheck(other);
  if (!failing.every((row) => theirs.get(row.check)?.outcome === "pass")) return false;
  return cell.rows.every((row) => {
    // A check that was blocked here must have got its turn there.
    const due = hasVerdict(row) || row.outcome === "blocked";
    return !due || (theirs.has(row.check) && hasVerdict(theirs.get(row.check)));
  });
}

/** The nearest of `others` up and down each axis; failing that, those with the fewest changes. */
function nearest(cell, others) {
  const moves = others.map((other) => {
    const moved = axesOfCell(cell).filter((axis) => axis.ofCell(other) !== axis.ofCell(cell));
    const steps = moved.map((axis) => axis.values.indexOf(axis.ofCell(other)) - axis.values.indexOf(axis.ofCell(cell)));
    const direction = moved.map((axis, position) => `${axis.name} ${steps[position] > 0}`).join();
    return { other, moved, direction, distance: steps.reduce((sum, step) => sum + Math.abs(step), 0) };
  }).filter((move) => move.moved.length);
  const fewest = Math.min(...moves.map((move) => move.moved.length));
  const simplest = moves.filter((move) => move.moved.length === fewest).sort((a, b) => a.distance - b.distance);
  return [...groupBy(simplest, (move) => move.direction).values()].map(([closest]) => closest);
}

/** Each move with the rows that it cures, the most widely useful first. `accept` picks cells. */
function movesFor(rows, accept) {
  const moves = new Map();
  for (const [cell, failing] of groupBy(rows, (row) => row.cell)) {
    let others = cells.filter((other) => other.ownAxes === cell.ownAxes && accept(other) && cures(cell, failing, other));
    if (others.some((other) => !isLifted(other))) others = others.filter((other) => !isLifted(other));
    for (const { other, moved } of nearest(cell, others)) {
      const text = moved.map((axis) => `${axis.name} ${axis.ofCell(other)}`).join(" with ");
      if (!moves.has(text)) moves.set(text, { text, cured: [], targets: [], evidence: rowsByCheck(other).get(failing[0].check) });
      moves.get(text).cured.push(...failing);
      moves.get(text).targets.push(other);
    }
  }
  return [...moves.values()].sort((a, b) => b.cured.length - a.cured.length).slice(0, MAX_MOVES);
}

/** Where a move was seen to help, if that is not everywhere. */
function scopeOf(move, rows) {
  if (move.cured.length === rows.length) return null;
  const alike = groupBy(move.cured, (row) => row.cell.ownAxes).values();
  const from = [...alike].flatMap((own) => phrases(own, axesOfCell(own[0].cell), rowsOfSameChecks(own)));
  return `from ${from.join("; ")}`;
}

function moveItem(move, rows, state) {
  const refused = move.targets.map((cell) => refusalOf(axes.map((axis) => [axis.name, axis.ofCell(cell)]))).find(Boolean);
  const notes = [
    scopeOf(move, rows),
    state !== "pass" && `${plural(Math.max(...move.targets.map(failuresIn)), "other check")} failed there`,
    move.targets.some(isLifted) && "against the packages' declared pins",
    refused && `some of these runtimes refuse its default ${refused.words}, so set a lower one`,
  ].filter(Boolean);
  return h("li", h("a", { href: checkUrl(addressOf(move.evidence)) }, sign(state), move.text), h("span.soft", notes.join(" · ")));
}

/** Only a cell in which the same checks ran and nothing failed is advised. */
function advice({ rows }) {
  const clean = movesFor(rows, (cell) => !failuresIn(cell));
  if (clean.length) {
    return [
      h("h4", "Move to"),
      h("p.soft.small", "The nearest cells in which the same checks ran and none failed."),
      h("ul.moves", clean.map((move) => moveItem(move, rows, "pass"))),
    ];
  }
  const mixed = movesFor(rows, () => true);
  return [
    h("p.soft", "No cell ran the same checks without any failure, so there is no move to advise."),
    mixed.length > 0 && [h("h4", "This failure is gone in"), h("ul.mixed", mixed.map((move) => moveItem(move, rows, "gap")))],
  ];
}
