// Making elements and loading data. Text from rows enters the page as text nodes only.

/** `h("a.small", {href}, "text")`. Children may be nested lists; null and false are left out. */
function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
      else if (value != null && value !== false) element.setAttribute(key, value);
    }
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child);
  }
  return element;
}

const loading = new Map();

function load(file) {
  if (!loading.has(file)) {
    loading.set(file, new Promise((resolve, reject) => {
      const script = h("script", {
        src: file,
        onload: () => resolve(script.data),
        onerror: () => { loading.delete(file); reject(); },
      });
      document.head.append(script);
    }));
  }
  return loading.get(file);
}

/** An element that is filled once a file has arrived. */
function later(file, make) {
  const box = h(".later", { "aria-busy": "true" }, h("p.soft", "Loading…"));
  const gone = "This could not be loaded. The site may have been published anew: reload the page.";
  load(file)
    .then((data) => fill(box, make(data)), () => fill(box, h("p.note", gone)))
    .finally(() => box.removeAttribute("aria-busy"));
  return box;
}

// toLocaleString would load the locale data, which takes longer than drawing a grid.
const number = (value) => String(value).replace(/\B(?=(\d{3})+$)/g, ",");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const date = (time) => `${time.slice(0, 10)} ${time.slice(11, 16)}${/(Z|\+00:00)$/.test(time) ? " UTC" : ""}`;

function listed(items, most = 6) {
  const rest = items.length - most;
  return items.slice(0, most).join(", ") + (rest > 0 ? ` and ${number(rest)} more` : "");
}

function pushTo(map, key, value) {
  if (!map.has(key)) map.set(key, []);
  map.get(key).push(value);
}
