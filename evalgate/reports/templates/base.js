// What every page shares. Text reaches the page only through `el` and `svg`, as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);

const UNPRINTABLE = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
const ICONS = {
  pass: "M3.5 8.5l3 3 6-7",
  fail: "M4.5 4.5l7 7m0-7l-7 7",
  error: "M8 3.5V9m0 3.5v.01",
  warning: "M8 3.5V9m0 3.5v.01",
  unknown: "M5.5 5.8a2.5 2.4 0 1 1 3.6 2.1Q8 8.5 8 9.5m0 3v.01",
  notice: "M8 4v.01M8 7.5v5",
  skipped: "M4.5 8h7",
  partial: "M3.5 8h.01M8 8h.01m4.5 0h.01",
};

const printable = (text) => text.replace(UNPRINTABLE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
const isShown = (child) => child !== null && child !== undefined && child !== false && child !== "";

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity).filter(isShown)) {
    node.append(child instanceof Node ? child : printable(String(child)));
  }
  return node;
}

function build(node, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (isShown(value)) node.setAttribute(name, value);
  }
  return fill(node, rest);
}

/** `el("a.soft.small", { href }, "text", child)`. The attributes are optional, and blank children are left out. */
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

const grouped = (number) => number.toLocaleString("en-US");
const count = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${share * 100}%`;
const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => isShown(value)));
const shortCommit = (commit) => commit?.slice(0, 7);
const duration = (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`);
const moment = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

const icon = (status) =>
  svg(
    `svg.icon.${status}`,
    { viewBox: "0 0 16 16", role: "img", "aria-label": status },
    svg("path", { d: ICONS[status] }),
  );
const statusWord = (status, word = status) => el(`span.status.${status}`, icon(status), word);
const badge = (text, tone = "notice") => el(`span.badge.${tone}`, text);
const card = (title, ...body) => el("section.card", el("h2", title), body);
const verdict = (status, title, detail) =>
  el("div.verdict", icon(status), el("div", el("h1", title), el("p.soft", detail)));

/** One of evalgate's own sentences, with `this` set as code. */
const prose = (text, plain = (words) => words) =>
  text.split(/`([^`\n]+)`/).map((piece, at) => (at % 2 ? el("code", piece) : plain(piece)));

/** A line of labelled values, without the blank ones. */
function facts(values) {
  const known = Object.entries(values).filter(([, value]) => isShown(value));
  return el(
    "dl.facts",
    known.map(([label, value]) => el("div", el("dt", label), el("dd", value))),
  );
}

/** Each column is `[heading, cell(row), classes]`. */
function table(rows, columns) {
  const headings = columns.map(([heading, , classes = ""]) => el(`th${classes}`, { scope: "col" }, heading));
  const cells = (row) => columns.map(([, cell, classes = ""]) => el(`td${classes}`, cell(row)));
  return el(
    "div.scrolls",
    el(
      "table",
      el("thead", el("tr", headings)),
      el(
        "tbody",
        rows.map((row) => el("tr", cells(row))),
      ),
    ),
  );
}

function showPage({ title, trail, aside, home }, ...sections) {
  document.title = `${title} · evalgate`;
  const brand = home ? el("a.brand", { href: home }, "evalgate") : el("span.brand", "evalgate");
  const steps = trail.map((step) => [el("span.soft", "/"), el("span", step)]);
  document.body.append(
    el("header.masthead", brand, steps, el("div.end.row.soft.small", aside)),
    el("main.stack", sections),
  );
}
