// Text reaches a page only through these functions, as text nodes.

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const UNPRINTABLE = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

/** @param {string} text */
const printable = (text) => text.replace(UNPRINTABLE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** @param {unknown} value */
export const isShown = (value) => value !== null && value !== undefined && value !== false && value !== "";

/** What Python put into the page. `types.d.ts` has its shape for each page. */
export const pageData = () => JSON.parse(document.getElementById("data")?.textContent ?? "null");

/** @param {Element} node @param {Child} child */
function append(node, child) {
  if (Array.isArray(child)) for (const each of child) append(node, each);
  else if (isShown(child)) node.append(child instanceof Node ? child : printable(String(child)));
}

/** Replaces what a node holds. @template {Element} E @param {E} node @param {Child[]} children */
export function fill(node, ...children) {
  node.replaceChildren();
  append(node, children);
  return node;
}

/** @template {Element} E @param {E} node @param {string[]} classes @param {(Attributes | Child)[]} rest */
function build(node, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? /** @type {Attributes} */ (rest.shift()) : {};
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) if (isShown(value)) node.setAttribute(name, String(value));
  return fill(node, /** @type {Child[]} */ (rest));
}

/**
 * `el("a.soft.small", { href }, "text", child)`. The attributes are optional, and blank children are left out.
 * @template {string} S @param {S} selector @param {(Attributes | Child)[]} rest
 */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return /** @type {ElementOf<S>} */ (build(document.createElement(tag), classes, rest));
}

/** @param {string} selector @param {(Attributes | Child)[]} rest */
export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}
