// The one search box: a package, a case, an operator or an error.

const MAX_QUERY = 20000;
const MAX_NAMES = 12;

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

function showQuery(query) {
  const box = document.getElementById("q");
  if (queryIn(box) !== query) box.value = query;
}

/** The names that hold the query, whatever their case and separators; the shortest first. */
function namesLike(query, names) {
  const plain = (text) => text.toLowerCase().replace(/[\s_.-]/g, "");
  const wanted = plain(query.replace(/^(aten::|torch\.)/, ""));
  if (!wanted) return [];
  return names.filter((name) => plain(name).includes(wanted)).sort((a, b) => a.length - b.length);
}

function packageCard(name, version) {
  const versions = table.versions.get(name);
  const known = versions.includes(version);
  const filters = known ? prefixed("is.", [[HAS + name, version]]) : [];
  const links = [
    known && h("a", { href: urlOf("findings", filters) }, `What fails with ${version}`),
    versions.length > 1 && h("a", { href: urlOf("compare", [["package", name], ["to", known && version]]) }, "Compare two versions"),
    dimensions.get(name)?.ofCell && h("a", { href: urlOf("grid", [["down", "route"], ["across", name]]) }, "Every version, by route"),
  ];
  return h(
    "article.card.finding",
    h("h3", name),
    h("p.soft", version && !known && `${version} was not measured. `, `Measured: ${versions.join(", ")}`),
    h("p", joined(links.filter(Boolean), " · ")),
  );
}

function nameResults(query) {
  const [, packageName, version] = query.match(/^(.*?)(?:(?:\s+|==?)(\d[\w.]*))?$/s);
  const packages = namesLike(packageName, [...table.versions.keys()]).slice(0, 3);
  const operators = namesLike(query, dimensions.get("operator").values);
  const cases = namesLike(query, dimensions.get("case").values);
  const list = (title, names, item) => names.length > 0 && section(title, null, paged(names, item, MAX_NAMES));
  return [
    list("Packages", packages, (name) => packageCard(name, version)),
    list("Operators", operators, (name) => h("p", operatorLink(name))),
    list("Cases", cases, (name) => h("p", caseLink(name), h("span.soft", ` ${SUMMARIES.get(name) ?? ""}`))),
  ].filter(Boolean);
}

/** `isName` says that the query also names something, so that it is hardly a piece of an error. */
function errorResults(query, wordings, isName) {
  const { exact, loose } = matches(query, wordings);
  const matchedLine = ({ match, text }) => !match.text.startsWith(text) && h("p.soft.small", "Its log has: ", h("code", match.text));
  const exactCard = (finding) => findingCard(finding, matchedLine(finding), advice(finding));
  const looseCard = (finding) => findingCard(finding, matchedLine(finding), h("p", h("span.tag", "loose match")));
  const looseList = () => [
    h("p.soft", "These share only some words with yours, or have other numbers. Each may be another fault, so no move is advised."),
    paged(loose, looseCard, 4),
  ];
  const results = [];
  if (exact.length) results.push(h("section", { id: "exact" }, h("h2", "Checks that gave this error"), paged(exact, exactCard, 4)));
  if (loose.length && (exact.length || isName)) results.push(h("details.list", { id: "loose" }, h("summary", plural(loose.length, "similar error")), looseList()));
  else if (loose.length) results.push(h("section", { id: "loose" }, h("h2", "No check gave this error, but some are similar"), looseList()));
  return results;
}

function searchPage(params) {
  const query = params.get("q") ?? "";
  const top = heading("Search", "Paste an error or a whole traceback above, or type an operator, a package or a case. What you paste stays in your browser.", ["cell", "check"]);
  if (!query) return top;
  const names = nameResults(query);
  return [top, names, later(site.files.wordings, (wordings) => {
    const errors = errorResults(query, wordings, names.length > 0);
    return errors.length || names.length ? errors : empty("No check here gave that error, and nothing has that name.");
  })];
}
