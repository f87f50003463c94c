// Builds elements. A string is always a text node, so nothing that a source wrote can become markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  put(node, ...children);
  return node;
}

/** Replaces a node's children, leaving out the empty ones so that a caller can write `condition && child`. */
export function put(node, ...children) {
  node.replaceChildren(...children.flat().filter(Boolean));
}

/** `el("p.muted", {id: "x"}, "text")` */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), { class: classes.join(" ") || undefined, ...attributes }, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

let ids = 0;
export const newId = () => `id-${++ids}`;

/** Calls `draw` only with data that differs from the last, since drawing anew drops the focus and the selection. */
export function onChange(draw) {
  let last;
  return (data) => {
    const next = JSON.stringify(data);
    if (next !== last) draw(data);
    last = next;
  };
}
