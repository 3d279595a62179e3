// What the binaries say. publish/site/links.py works it out; nothing here ran.

/** How CUDA and torch say that there is no code for a card. */
const NO_KERNEL = /no kernel image|NoKernelImageForDevice|sm_\d+ is not compatible|driver (on your system is too old|version is insufficient)|GLIBC_[\d.]+' not found/i;

async function loadLinks() {
  if (!site.files.links) return null;
  const links = await load(site.files.links);
  links.squares ??= links.groups.flatMap((group) => group.squares.map((one) => Object.assign(one, { group })));
  return links;
}

const pairName = ({ group, side, head }) => `${group.down} ${side}${head && ` with ${group.across} ${head}`}`;

function needsTable({ needs: { head, body }, sides }) {
  const line = (tag, texts) => h("tr", texts.map((text) => h(tag, text)));
  const lines = body.filter(([side]) => sides.includes(side)).map((texts) => line("td", texts));
  return h(".scroll", h("table.grid.needs", h("thead", line("th", head)), h("tbody", lines)));
}

function pairGrid(group) {
  const said = h("p.soft", { "aria-live": "polite" }, "Choose a square for its cause, or for what it needs.");
  const at = new Map(group.squares.map((one) => [`${one.side} ${one.head}`, one]));
  return [layout(group.down, group.across, group.sides, group.heads, (side, head) => {
    const one = at.get(`${side} ${head}`);
    if (!one) return null;
    const text = `${pairName(one)}: ${one.word}. ${one.text}`;
    const look = one.word === "fail" ? "many" : "gap";
    return h(`button.square.${look}`, { title: text, "data-word": one.word, onclick: () => fill(said, text) }, one.label);
  }), said];
}

function linkSection(group) {
  const failures = group.squares.filter((one) => one.word === "fail").map((one) => h("p.cause", one.text));
  return section(group.title, null, group.needs ? [needsTable(group), failures] : pairGrid(group));
}

function linksPage() {
  return later(loadLinks(), (links) => {
    if (!links) return empty("This publication has no link rows.");
    return [heading("Binaries", links.intro), links.groups.map(linkSection)];
  });
}

/** One package's release, the releases beside which it gave this error, and those beside which it links. */
function pairCard(squares, good) {
  const { group, head, text } = squares[0];
  const sides = (some) => some.map((one) => one.side).join(", ");
  const linking = group.squares.filter((one) => one.head === head && one.word === good);
  return h(
    "article.card.finding.pair",
    h("h3", `${head && `${group.across} ${head} with `}${group.down} ${sides(squares)}`),
    h("p.soft.small", group.setting),
    h("p.cause", text),
    h("p", linking.length ? `It links with ${group.down} ${sides(linking)}.` : `It links with no ${group.down} here.`),
  );
}

/** The squares of a package, version or platform that the query names, if nothing `ran` with it. */
function inspectedResults(query, links, ran) {
  const inspected = versionsAmong(links.squares.flatMap((one) => Object.entries(one.versions)));
  // Where something that ran has the name, one that only resembles it is not meant.
  const named = packagesLike(query, inspected).filter(({ name }) => !ran.length || name === "platform" || query.toLowerCase().includes(name));
  if (named.every(({ name, typed }) => ran.some((one) => one.name === name && (!typed || one.meant.length)))) return null;
  const fits = ({ versions: own }) => named.some(({ name }) => own[name]) && named.every(({ name, typed, meant }) => !typed || meant.includes(own[name]));
  const groups = [...groupBy(links.squares.filter(fits), (one) => one.group)].map(([group, squares]) => ({
    ...group, squares,
    sides: group.sides.filter((side) => squares.some((one) => one.side === side)),
    heads: group.heads.filter((head) => squares.some((one) => one.head === head)),
  })).filter(({ sides, heads }) => sides.length && heads.length);
  const none = empty("None that was inspected has all this. ", named.map(({ name }) => `Inspected of ${name}: ${inspected.get(name).join(", ")}. `));
  return withId("inspected", section("What the binaries say", links.intro, groups.length ? groups.map(linkSection) : none));
}

/** The pairs that lack a symbol or a library which the paste names. */
function linkResults(query, links) {
  if (!links) return null;
  const words = new Set(squeezed(query).plain.match(/[\w.+$-]*[\w$]/g));
  // macOS puts an underscore before each symbol.
  const isNamed = (name) => words.has(name.toLowerCase()) || words.has(`_${name.toLowerCase()}`);
  let squares = links.squares.filter((one) => one.missing.some(isNamed));
  const narrow = (fits) => { if (squares.some(fits)) squares = squares.filter(fits); };
  narrow(({ group }) => words.has(group.across.replace(/-gpu$/, "")));
  const isMac = /symbol not found|library not loaded|\.dylib/i.test(query);
  narrow(({ group }) => group.setting.startsWith("osx") === isMac);
  narrow(({ group }) => group.setting.includes("aarch64") === query.includes("aarch64"));
  const cards = [...groupBy(squares, (one) => `${one.group.title} ${one.head}`).values()];
  if (cards.length) {
    return withId("pairs", section("Pairs whose binaries lack this", "Read from the binaries; nothing ran.", paged(cards, (own) => pairCard(own, links.good), 6)));
  }
  const needs = links.groups.filter((group) => group.needs);
  if (!needs.length || !NO_KERNEL.test(query)) return null;
  return h("div", { id: "needs" }, h("h2", "What each release needs of a machine"), needs.map(linkSection));
}
