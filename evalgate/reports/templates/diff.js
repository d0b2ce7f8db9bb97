// Two texts with their differences marked.

import { el } from "./dom.js";
import { fold, prose } from "./layout.js";

const MAX_ALIGNED_WORDS = 1500; // past this, a stretch that differs is marked as a whole

/** @typedef {"same" | "del" | "ins"} Tag */

/** By the longest common run of words. @param {string[]} a @param {string[]} b @returns {[Tag, string][]} */
function aligned(a, b) {
  if (Math.max(a.length, b.length) > MAX_ALIGNED_WORDS)
    return [
      ["del", a.join("")],
      ["ins", b.join("")],
    ];
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {[Tag, string][]} */
  const pieces = [];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (a[i] === b[j]) {
      pieces.push(["same", b[j++]]);
      i++;
    } else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) pieces.push(["del", a[i++]]);
    else pieces.push(["ins", b[j++]]);
  }
  return pieces;
}

/** Each text whole, with what the other lacks marked. @param {string} before @param {string} now */
export function comparedText(before, now) {
  const [a, b] = [before, now].map((text) => text.match(/\s*\S+|\s+/g) ?? []);
  const shorter = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a[a.length - 1 - tail] === b[b.length - 1 - tail]) tail++;
  const middle = aligned(a.slice(head, a.length - tail), b.slice(head, b.length - tail));
  /** @param {"del" | "ins"} own */
  const side = (own) => {
    /** @type {[Tag, string][]} */
    const runs = [];
    for (const [tag, text] of middle.filter(([tag]) => tag === own || tag === "same")) {
      const last = runs.at(-1);
      if (last?.[0] === tag) last[1] += text;
      else runs.push([tag, text]);
    }
    const marked = runs.map(([tag, text]) => (tag === "same" ? text : text && el(tag, text)));
    return [a.slice(0, head).join(""), marked, a.slice(a.length - tail).join("")];
  };
  return [side("del"), side("ins")];
}

/** Lines that were removed, and those added in their place, with the words that differ marked. @param {string} edit */
function editView(edit) {
  const lines = edit.split("\n");
  const [removed, added] = ["-", "+"].map((sign) => lines.filter((line) => line[0] === sign));
  /** @param {string} before @param {string} now */
  const marked = (before, now) => comparedText(before.replace(/^-/gm, ""), now.replace(/^\+/gm, ""));
  if (removed.length + added.length === 0) return el("span.line", edit.replace(/^ /, ""));
  // Line by line where they pair up, which keeps a long edit within what can be aligned.
  const pairs =
    removed.length === added.length
      ? removed.map((line, at) => marked(line, added[at]))
      : [marked(removed.join("\n"), added.join("\n"))];
  return pairs.map(([before, now]) => [
    removed.length > 0 && el("span.line.removed", before),
    added.length > 0 && el("span.line.added", now),
  ]);
}

/** Its edits, and each line between them. @param {string} diff */
const diffView = (diff) =>
  (diff.match(/(?:[-+][^\n]*(?:\n|$))+|[^\n]+/g) ?? []).map((edit) => editView(edit.replace(/\n$/, "")));

/** @param {RequestChange} change @param {boolean} open @param {Child} [more] */
export function requestChangeView({ summary, diff, note }, open, more) {
  const node = fold(".request", prose(summary), () => [
    diff && el("pre", { tabindex: 0 }, diffView(diff)),
    note && el("p.small", note),
    more,
  ]);
  node.toggleAttribute("open", open);
  return node;
}
