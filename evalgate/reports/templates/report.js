// A report: under its overview, the list of cases beside the one that is open. The address holds the view.

import { detailView } from "./detail.js";
import { el, fill, pageData } from "./dom.js";
import { createFilters } from "./filters.js";
import { count, grouped, moment, query } from "./format.js";
import { badge, breakable, icon, showPage } from "./layout.js";
import { changeTone, overview } from "./overview.js";
import { trialsOf } from "./trials.js";

const ROWS_AT_ONCE = 200;
const WORST_FIRST = ["error", "unknown", "fail", "pass", "skipped"];

/** @type {ReportPage} */
const data = pageData();

/** @param {CaseRow} row */
const rank = (row) =>
  (row.change === "regressed" ? 0 : row.error_age === "old error" ? 15 : row.blocking ? 10 : 20) +
  WORST_FIRST.indexOf(row.status);
const ranked = data.cases.toSorted((a, b) => rank(a) - rank(b));

const filters = createFilters(data.cases, narrow);
const total = el("span.soft.small.end", { role: "status" });
const list = el("nav.cases", { "aria-label": "Cases" });
const detail = el("article.detail.stack");

let view = readAddress();
let matching = ranked;

/** @returns {View} */
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @param {keyof View} key */
  const read = (key) => given.get(key) ?? "";
  return {
    case: read("case"),
    trial: read("trial"),
    search: read("search"),
    status: read("status"),
    metric: read("metric"),
    tag: read("tag"),
  };
}

/** @param {Partial<View>} change */
const linkTo = (change) => `#${query({ ...view, trial: "", ...change })}`;

function writeAddress() {
  const address = `#${query(view)}`;
  if (address !== (location.hash || "#")) history.replaceState(null, "", address);
}

const openCase = () => (view.case ? ranked.find((row) => row.name === view.case) : matching[0]);

/** A menu's choice is a step for Back to undo, and each letter of a search is not. @param {Partial<View>} choice */
function narrow(choice) {
  const next = { ...view, ...choice };
  const open = openCase();
  view = open && filters.apply(next)(open) ? next : { ...next, case: "", trial: "" };
  if ("search" in choice) writeAddress();
  else history.pushState(null, "", `#${query(view)}`);
  draw();
}

/** @param {CaseRow} row @param {boolean} isOpen @param {boolean} isTabStop */
function rowView(row, isOpen, isTabStop) {
  const why = row.error ?? row.misses?.find((check) => check.status === row.status)?.message;
  return el(
    "a.case",
    { href: linkTo({ case: row.name }), "aria-current": isOpen, tabindex: isTabStop ? 0 : -1 },
    icon(row.status),
    el("span.name", breakable(row.name)),
    el(
      "span.row",
      row.change && badge(row.change, changeTone(row.change)),
      row.error_age && badge(row.error_age, row.error_age === "new error" ? "fail" : "notice"),
      row.trials > 1 && el("span.soft.small.number", `${row.passed}/${row.trials}`),
    ),
    why && el("span.why.soft.small.clip", why.slice(0, 200)),
  );
}

/** Draws one page of rows: the one that holds the open case. @param {CaseRow | undefined} open */
function drawRows(open) {
  const position = open ? Math.max(0, matching.indexOf(open)) : 0;
  const from = position - (position % ROWS_AT_ONCE);
  const to = Math.min(from + ROWS_AT_ONCE, matching.length);
  /** @param {string} label @param {number} next */
  const turn = (label, next) => el("a.more", { href: linkTo({ case: matching[next].name }) }, label);
  fill(
    list,
    from > 0 && turn(`${grouped(from)} earlier`, from - 1),
    matching.slice(from, to).map((row) => rowView(row, row === open, row === matching[position])),
    to < matching.length && turn(`${grouped(matching.length - to)} more`, to),
    matching.length === 0 && el("p.empty", "No case matches."),
    filters.unread() > 0 &&
      el(
        "p.note.unread",
        `This page lacks the transcripts of ${count(filters.unread(), "case")}, so their words were not searched. `,
        "trials.jsonl has them all.",
      ),
  );
  fill(total, matching.length < ranked.length && `${grouped(matching.length)} of `, count(ranked.length, "case"));
  const row = list.querySelector("[aria-current]");
  if (row instanceof HTMLElement) {
    list.scrollTop = Math.min(
      row.offsetTop,
      Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight),
    );
  }
}

/** @param {CaseRow | undefined} open */
function drawDetail(open) {
  if (!open) return fill(detail, view.case && el("p.note.warning", `This run has no case named "${view.case}".`));
  /** @param {number} trial */
  const trialLink = (trial) => linkTo({ case: open.name, trial: String(trial) });
  const trials = trialsOf(data.cases.indexOf(open));
  for (const change of trials.flatMap((trial) => trial.request_changes ?? [])) {
    if (change.diff_in !== undefined) change.diff = data.request_changes[change.diff_in].diff;
  }
  return fill(detail, detailView(open, trials, view.trial, trialLink));
}

function draw() {
  const focused = document.activeElement?.closest(".cases, .tabs");
  matching = ranked.filter(filters.apply(view));
  const open = openCase();
  drawDetail(open);
  drawRows(open);
  const current = focused && (focused === list ? list : detail).querySelector("[aria-current]");
  if (current instanceof HTMLElement) current.focus({ preventScroll: true });
}

function showDetail() {
  const { top } = detail.getBoundingClientRect();
  if (view.case && (top < 0 || top > innerHeight / 2)) detail.scrollIntoView();
}

function followAddress() {
  view = readAddress();
  draw();
  showDetail();
}

/** A link to the address that the page already has changes no hash. @param {MouseEvent} event */
function onClick({ target }) {
  if (target instanceof Element && target.closest("a")?.href === location.href) showDetail();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const focused = document.activeElement;
  const typing = focused?.matches("input, select");
  const arrows = focused === filters.search || list.contains(focused);
  const move = (arrows && { ArrowDown: 1, ArrowUp: -1 }[event.key]) || (!typing && { j: 1, k: -1 }[event.key]);
  if (move) {
    const open = openCase();
    const next = matching[open ? matching.indexOf(open) + move : 0];
    if (next) view = { ...view, case: next.name, trial: "" };
    draw();
    if (!typing) showDetail();
    if (!event.repeat) writeAddress(); // browsers refuse to write it as often as a held key repeats
  } else if (event.key === "/" && !typing) filters.search.focus();
  else return;
  event.preventDefault();
}

showPage(
  {
    title: data.headline,
    trail: [data.home ? el("a", { href: data.home.href }, data.home.label) : data.suite],
    aside: [moment(data.started), el("code", data.id)],
    home: data.home?.href,
  },
  overview(data),
  el("section.card", el("header.row", filters.controls, total), el("div.browser", list, detail)),
);
addEventListener("hashchange", followAddress);
addEventListener("click", onClick);
addEventListener("keydown", onKey);
addEventListener("keyup", ({ key }) => ["j", "k", "ArrowDown", "ArrowUp"].includes(key) && writeAddress());
followAddress();
