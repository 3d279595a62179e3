// Draws whatever the URL names.

const PAGES = new Map([
  ["overview", ["Overview", overviewPage]],
  ["grid", ["Grid", gridPage]],
  ["errors", ["Errors", errorsPage]],
  ["pins", ["Pins", pinsPage]],
  ["facts", ["Facts", factsPage]],
  ["cases", ["Cases", casesPage]],
  ["changes", ["Changes", changesPage]],
  ["data", ["Data", filesPage]],
]);
const [main, dialog, nav] = ["main", "dialog", "header nav"].map((name) => document.querySelector(name));
let drawn = null;

/** Redraw, and leave the keyboard on the control that it was on. */
function redraw(element, content) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = element.querySelector("nav.found")?.scrollTop;
  fill(element, content);
  if (scrolled) element.querySelector("nav.found")?.scrollTo(0, scrolled);
  if (!focused) return;
  const again = document.getElementById(focused.id) ?? element.querySelector("[aria-current]");
  (again ?? element).focus({ preventScroll: true });
}

function drawPage(page, params) {
  const url = urlOf(page, pageEntries());
  // Opening the sheet leaves the page alone, and with it the reader's place.
  if (url === drawn?.url) return;
  const [title, make] = PAGES.get(page);
  const place = `${page} ${params.get("name")}`;
  redraw(main, make(params));
  document.title = `${title} · ${site.title}`;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${page}` ? "page" : null;
  if (drawn && drawn.place !== place) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  drawn = { url, place };
}

function draw() {
  const { page, params } = address();
  const content = sheet(params);
  if (!content) dialog.close();
  drawPage(PAGES.has(page) ? page : "overview", params);
  redraw(dialog, content && h(".sheet", content));
  if (content && !dialog.open) dialog.showModal();
}

fill(nav, [...PAGES].map(([page, [title]]) => h("a", { href: `#${page}` }, title)));
dialog.addEventListener("close", () => {
  if (!dialog.open && [...address().params.keys()].some((key) => SHEET_KEYS.test(key))) go(changed([]));
});
dialog.addEventListener("click", (event) => event.target === dialog && go(changed([])));
addEventListener("hashchange", draw);
draw();
