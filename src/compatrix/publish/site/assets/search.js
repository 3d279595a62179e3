// The one search box: a package, a case, an operator or an error.

const MAX_QUERY = 20000;
const MAX_NAMES = 12;
let shownQuery = "";

/** The box is outside the part that is redrawn, so it keeps its caret and its undo. */
function setUpSearchBox() {
  const box = document.getElementById("q");
  // The error is at the end of a traceback.
  const submit = () => go(urlOf("search", [["q", queryIn(box)]]));
  document.getElementById("search").onclick = submit;
  box.onpaste = () => setTimeout(submit);
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    submit();
  };
}

const queryIn = (box) => box.value.trim().slice(-MAX_QUERY);

/** Only a new query in the URL replaces what is in the box, which may have been typed meanwhile. */
function showQuery(query) {
  const box = document.getElementById("q");
  if (query !== shownQuery && queryIn(box) !== query) box.value = query;
  shownQuery = query;
}

function packageCard({ name, typed, meant }) {
  const all = versions.get(name);
  const links = [
    ...meant.map((version) => h("a", { href: urlOf("findings", [[`is.${HAS}${name}`, version]]) }, `What fails with ${version}`)),
    all.length > 1 && h("a", { href: urlOf("compare", [["package", name], ["to", meant.at(-1)]]) }, "Compare two versions"),
    dimensions.get(name)?.ofCell && h("a", { href: urlOf("grid", [["down", "route"], ["across", name]]) }, "Every version, by route"),
  ];
  return h(
    "article.card.finding.package",
    h("h3", name),
    h("p.soft", Boolean(typed) && !meant.length && `Nothing ran with ${typed}. `, `Measured: ${all.join(", ")}`),
    h("p", joined(links.filter(Boolean), " · ")),
  );
}

function nameResults(query, links) {
  const packages = packagesLike(query, versions);
  const { names, type } = operatorsLike(query);
  const list = (title, found, item) => found.length > 0 && withId(`found-${title.toLowerCase()}`, section(title, null, paged(found, item, MAX_NAMES)));
  const operatorItem = (name) => h("p", h("a", { href: urlOf("operators", [["name", name], ["is.type", type]]) }, name), type && ` · see whether it was tested in ${type}`);
  return [
    list("Packages", packages, packageCard),
    links && inspectedResults(query, links, packages),
    !packages.some(({ name, typed }) => typed && query.startsWith(name)) && list("Operators", names, operatorItem),
    list("Findings", query.length > 3 ? findings.filter((one) => one.whole === one && plainName(one.subject.split("::")[1] ?? "").includes(plainName(query))) : [], (finding) => findingCard({ finding })),
    list("Cases", namesLike(query, site.caseNames), (name) => h("p", caseLink(name), h("span.soft", ` ${SUMMARIES.get(name) ?? ""}`))),
  ].filter(Boolean);
}

/** `isName` says that the query also names something, so that it is hardly a piece of an error. */
function looseResults(loose, isName) {
  if (!loose.length) return isName ? null : empty("No check here gave that error, and nothing here has that name.");
  const list = () => [
    h("p.soft", "These share only some words with yours, have other numbers, or say what Python says of many bugs. Each may be another fault, so no move is advised."),
    paged(loose, (finding) => findingCard({ finding, advised: false }), 4),
  ];
  if (isName) return withId("loose", folded(plural(loose.length, "similar error"), list));
  return h("section", { id: "loose" }, h("h2", "No sure match, but some are similar"), list());
}

function searchResults(query, links) {
  const isLine = !query.includes("\n");
  const names = isLine ? nameResults(query, links) : [];
  const { exact, loose } = matches(query);
  const pairs = linkResults(query, links);
  if (pairs && !exact.length) return [names, pairs];
  if (exact.length) return [names, pairs, h("section", { id: "exact" }, h("h2", "Checks that gave this error"), paged(exact, (finding) => findingCard({ finding }), 4))];
  if (loose.length || names.length || !isLine) return [names, looseResults(loose, names.length > 0)];
  return later(load(site.files.wordings), (lines) => looseResults(logMatches(query, lines), false));
}

function searchPage(params) {
  const query = params.get("q") ?? "";
  const top = heading("Search", "Paste an error or a whole traceback above, or type an operator, a package or a case. What you paste stays in your browser.", ["cell", "check"]);
  return [top, query && later(Promise.all([loadLinks(), loadFindings()]), ([links]) => searchResults(query, links)) || null];
}
