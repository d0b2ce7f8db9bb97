// The dashboard's board is made of lanes: a label, then a column for each run, oldest first.

import { commitText } from "./commits.js";
import { el } from "./dom.js";
import { moment } from "./format.js";

/** @param {string} kind @param {Child} label @param {Child} content */
export const lane = (kind, label, content) => el(`div.lane.${kind}`, el("div.label", label), content);

/** @param {RunColumn[]} runs @param {(run: RunColumn) => Child} cellOf */
export const columns = (runs, cellOf) =>
  el(
    "div.columns",
    runs.map((run) => el(run.changes.length > 0 ? "div.changed" : "div", cellOf(run))),
  );

/** @param {RunColumn} run */
export const describe = (run) =>
  [moment(run.started), commitText(run), run.subject, run.branch, !run.whole && "part of the suite"]
    .filter(Boolean)
    .join(" · ");

/** @param {Tone} tone @param {string} href @param {string} title */
export const mark = (tone, href, title) => el(`a.mark.${tone}`, { href, title, "aria-label": title, tabindex: -1 });

/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Arrow keys move between the marks, so that only each row's name is a tab stop. @param {KeyboardEvent} event */
export function moveFocus(event) {
  const from = document.activeElement?.closest(".lane.marks");
  if (!from || !Object.hasOwn(ARROWS, event.key) || event.altKey || event.metaKey) return;
  const [across, down] = ARROWS[event.key];
  const lanes = [...document.querySelectorAll(".lane.marks")];
  /** @param {Element} row */
  const slots = (row) => [...row.querySelectorAll(".label, .columns > div")];
  const column = slots(from).findIndex((slot) => slot.contains(document.activeElement));
  const ahead = across
    ? slots(from).filter((_, index) => (index - column) * across > 0)
    : lanes.filter((_, index) => (index - lanes.indexOf(from)) * down > 0).map((row) => slots(row)[column]);
  if (across + down < 0) ahead.reverse();
  ahead
    .map((slot) => slot.querySelector("a"))
    .find(Boolean)
    ?.focus();
  event.preventDefault();
}
