// Making elements and loading data. Text from rows enters the page as text nodes only.

/** `h("a.small", {href}, "text")`. Children may be nested lists; null and false are left out. */
function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key.startsWith("on")) element[key] = value;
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

/** Replace an element's content, and leave the control that has the keyboard where it is. */
function redraw(element, content) {
  const fresh = h("div", content);
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const twin = focused?.id ? fresh.querySelector(`#${CSS.escape(focused.id)}`) : null;
  // A drop-down that leaves the document, even for a moment, forgets what was being typed in it.
  if (twin?.tagName === "SELECT" && keepInPlace(pathTo(element, focused), pathTo(fresh, twin))) {
    const { value, onchange } = twin;
    fill(focused, [...twin.children]);
    Object.assign(focused, { value, onchange });
    return;
  }
  fill(element, [...fresh.childNodes]);
  if (focused) (twin ?? element.querySelector("[aria-current]") ?? element).focus({ preventScroll: true });
}

function pathTo(root, element) {
  const path = [element];
  while (path[0] !== root) path.unshift(path[0].parentNode);
  return path;
}

/** Keep the elements of `kept`, and give each the siblings of its counterpart in `fresh`. */
function keepInPlace(kept, fresh) {
  if (kept.length !== fresh.length) return false;
  for (let depth = 1; depth < kept.length; depth++) {
    const [old, counterpart] = [kept[depth], fresh[depth]];
    for (const sibling of [...old.parentNode.childNodes]) {
      if (sibling !== old) sibling.remove();
    }
    const siblings = [...counterpart.parentNode.childNodes];
    const position = siblings.indexOf(counterpart);
    old.before(...siblings.slice(0, position));
    old.after(...siblings.slice(position + 1));
  }
  return true;
}

/** A data file's script leaves compressed JSON on its element. */
function unpack({ data }) {
  const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const loading = new Map();
const GONE = "This could not be loaded. The site may have been published anew: reload the page.";

function load(file) {
  if (!loading.has(file)) {
    loading.set(file, new Promise((resolve, reject) => {
      const script = h("script", {
        src: file,
        onload: () => resolve(unpack(script)),
        onerror: () => { loading.delete(file); reject(); },
      });
      document.head.append(script);
    }));
  }
  return loading.get(file);
}

/** An element that is filled once some data has arrived. */
function later(loaded, make) {
  const box = h(".later", { "aria-busy": "true" });
  loaded
    .then((data) => fill(box, make(data)), () => fill(box, h("p.empty", GONE)))
    .finally(() => box.removeAttribute("aria-busy"));
  return box;
}

// toLocaleString would load the locale data, which takes longer than drawing a grid.
const number = (value) => String(value).replace(/\B(?=(\d{3})+$)/g, ",");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const date = (time) => `${time.slice(0, 10)} ${time.slice(11, 16)}${/(Z|\+00:00)$/.test(time) ? " UTC" : ""}`;

/** The first of `items`, and a button that shows the rest in its place. */
function more(items, most, make = (item) => item, joint = ", ") {
  const shown = (some, start) => some.map((item, position) => [start + position > 0 && joint, make(item)]);
  if (items.length <= most + 1) return shown(items, 0);
  const onclick = ({ target }) => {
    target.previousSibling.remove();
    target.replaceWith(...h("div", shown(items.slice(most), most)).childNodes);
  };
  return [shown(items.slice(0, most), 0), " ", h("button.more", { onclick }, `and ${number(items.length - most)} more`)];
}

/** Its content is made when it is first opened. */
function folded(title, make) {
  const ontoggle = ({ target }) => target.children.length === 1 && target.append(h(".list", make()));
  return h("details.list", { ontoggle }, h("summary", title));
}

const distinct = (items, pick) => [...new Set(items.map(pick))];
const { groupBy } = Map;
