// The frame of a page, and the parts that every page is made of.

import { el, isShown, svg } from "./dom.js";

/** @type {Record<Tone, string>} */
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

/** @param {Tone} tone */
export const icon = (tone) =>
  svg(`svg.icon.${tone}`, { viewBox: "0 0 16 16", role: "img", "aria-label": tone }, svg("path", { d: ICONS[tone] }));

/** @param {Tone} tone @param {string} word */
export const statusWord = (tone, word = tone) => el(`span.status.${tone}`, icon(tone), word);

/** @param {string} text @param {Tone} tone */
export const badge = (text, tone = "notice") => el(`span.badge.${tone}`, text);

/** @param {Child} title @param {Child[]} body */
export const card = (title, ...body) => el("section.card", el("h2", title), body);

/** @param {Tone} tone @param {string} title @param {Child} detail */
export const verdict = (tone, title, detail) =>
  el("div.verdict", icon(tone), el("div", el("h1", title), el("p.soft", detail)));

/**
 * One of evalgate's own sentences, with `this` set as code.
 * @param {string} text @param {(words: string) => Child} plain
 */
export const prose = (text, plain = (words) => words) =>
  text.split(/`([^`\n]+)`/).map((piece, at) => (at % 2 ? el("code", piece) : plain(piece)));

/** A case's name, which may wrap after any underscore. @param {string} name */
export const breakable = (name) => name.split(/(?<=_)/).map((piece) => [piece, el("wbr")]);

/** @param {string} text */
export const warning = (text) => el("p.note.warning", icon("warning"), " ", prose(text));

/** Labelled values, without the blank ones. @param {Record<string, Child>} values */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => isShown(value));
  return el(
    "dl.facts",
    known.map(([label, value]) => el("div", el("dt", label), el("dd", value))),
  );
}

/**
 * On a narrow screen a `.stacks` table gives each row a block of its own, so each cell carries its heading.
 * @template Row @param {string} name @param {Row[]} rows @param {Column<Row>[]} columns @param {string} kind
 */
export function table(name, rows, columns, kind = "") {
  const headings = columns.map(([heading, , classes = ""]) => el(`th${classes}`, { scope: "col" }, heading));
  const body = rows.map((row) =>
    el(
      "tr",
      columns.map(([, cell, classes = ""], at) =>
        el(`td${classes}`, { "data-label": headings[at].textContent }, cell(row)),
      ),
    ),
  );
  return el(
    "div.scrolls",
    { role: "group", "aria-label": name, tabindex: 0 },
    el(`table${kind}`, el("thead", el("tr", headings)), el("tbody", body)),
  );
}

/**
 * The body is built on first opening, since a tool's result can be megabytes long.
 * @param {string} classes @param {Child} summary @param {() => Child} body
 */
export function fold(classes, summary, body) {
  const node = el(`details${classes}`, el("summary", summary));
  node.addEventListener("toggle", () => node.append(el("div.tight", body())), { once: true });
  return node;
}

/** @param {Place} where */
export const place = ({ file, line }) => file && el("code.soft.place", line ? `${file}:${line}` : file);

/** @param {string} text */
export const block = (text) => el("pre", { tabindex: 0 }, text);

/** @param {string} command */
export function commandView(command) {
  const code = el("code", command);
  const button = el("button", "Copy");
  button.addEventListener("click", async () => {
    getSelection()?.selectAllChildren(code);
    await navigator.clipboard.writeText(command);
    button.textContent = "Copied";
  });
  return el("div.command", code, navigator.clipboard && button);
}

/** @param {{ title: string, trail: Child[], aside?: Child, home?: string | null }} frame @param {Child[]} sections */
export function showPage({ title, trail, aside, home }, ...sections) {
  document.title = `${title} · evalgate`;
  const brand = home ? el("a.brand", { href: home }, "evalgate") : el("span.brand", "evalgate");
  const steps = trail.filter(isShown).map((step) => [el("span.soft", "/"), el("span", step)]);
  document.body.append(
    el("header.masthead", brand, steps, el("div.end.row.soft.small", aside)),
    el("main.stack", sections),
  );
}
