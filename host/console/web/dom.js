// Builds elements. A string is always a text node, so nothing that a source wrote can become markup.

/** A function is a listener, named as in `onclick`. `undefined` and `false` set nothing. */
function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (typeof value === "function") {
      node.addEventListener(name.slice("on".length), value);
    } else {
      node.setAttribute(name, value === true ? "" : value);
    }
  }
}

/** Replaces a node's children, leaving out the empty ones so that a caller can write `condition && child`. */
export function setChildren(node, ...children) {
  node.replaceChildren(...children.flat().filter(Boolean));
}

/** Makes an HTML element from its tag and classes, its attributes and its children: `el("p.muted", {id: "x"}, "Hi")` */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  setAttributes(node, { class: classes.join(" ") || undefined, ...attributes });
  setChildren(node, ...children);
  return node;
}

/** Makes an SVG element. */
export function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(node, attributes);
  setChildren(node, ...children);
  return node;
}

let lastId = 0;

export function newId() {
  lastId++;
  return `id-${lastId}`;
}

/** Wraps `draw` so that it skips data that equals the last, since drawing anew drops the focus and the selection. */
export function skipUnchanged(draw) {
  let lastJson;
  return (data) => {
    const json = JSON.stringify(data);
    if (json !== lastJson) draw(data);
    lastJson = json;
  };
}
