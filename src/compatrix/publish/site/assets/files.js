// The files that stand beside the page.

const FILES = {
  "rows.jsonl": "Every row, one JSON object a line, with its whole log.",
  "rows.jsonl.gz": "Every row, compressed. compatrix reads it as it is.",
  "rows.schema.json": "The JSON Schema of a row.",
  "tables.md": "The main grids and the facts, as Markdown.",
  "heatmap.svg": "The main grids as a picture.",
  "feed.xml": "The changes, as an Atom feed.",
};

function filesPage() {
  const link = (file) => h("a", { href: file }, file);
  const badges = site.files.filter((file) => /^badges\/.*\.svg$/.test(file));
  return [
    heading("Data", "Everything on this site is made from its rows."),
    table(["File", "What it holds"], Object.entries(FILES).filter(([file]) => site.files.includes(file)).map(([file, text]) => [link(file), text])),
    section("Badges", "Each is a picture, and a shields.io endpoint.", table(
      ["Badge", "Picture", "Endpoint"],
      badges.map((file) => [h("img", { src: file, alt: file }), link(file), link(file.replace(/svg$/, "json"))]),
    )),
  ];
}
