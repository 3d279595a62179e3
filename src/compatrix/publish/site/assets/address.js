// The state of the page, which lives in the URL's fragment: `#grid?down=torch&is.numpy=2.0.2`.
// `is.*` filters the page. `at.*`, `cell`, `check` and `cause` are what the open sheet shows.
// A filter names a dimension; or as `has.numpy`, a package, however it came into the cell.

const SHEET_KEYS = /^(at\..*|cell|check|cause)$/;

function address() {
  const [, page, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { page: page || "overview", params: new URLSearchParams(query) };
}

function urlOf(page, entries = []) {
  const query = new URLSearchParams([...entries].filter(([, value]) => value)).toString();
  return `#${page}${query && "?"}${query}`;
}

const pageEntries = () => [...address().params].filter(([key]) => !SHEET_KEYS.test(key));

/** This page with some keys changed, and no sheet unless they open one. */
const changed = (entries) => urlOf(address().page, new Map([...pageEntries(), ...entries]));

const prefixed = (prefix, filters) => [...filters].map(([name, value]) => [prefix + name, value]);

function filtersOf(prefix) {
  const own = [...address().params].filter(([key]) => key.startsWith(prefix));
  const named = own.map(([key, value]) => [key.slice(prefix.length), value]);
  return named.filter(([name]) => dimensionNamed(name)).map(([name, value]) => [name, newestOf(value, dimensionNamed(name).values)]);
}

const sheetUrl = (filters) => changed(prefixed("at.", filters));

/** The sheet for one check, given as its cell's id and its name. */
const checkUrl = ([cell, check], filters = []) => changed([
  ...prefixed("at.", filters), ["cell", cell], ["check", check],
]);

const addressOf = (row) => [row.cell.id, nameOf(row)];

function go(url) {
  location.hash = url;
}
