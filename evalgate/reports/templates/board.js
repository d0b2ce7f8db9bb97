// Runs over time. Verdicts, metrics, spending and cases share one axis.

import { commitText } from "./commits.js";
import { el, svg } from "./dom.js";
import { dollars, duration, grouped, moment, percent } from "./format.js";
import { columns, describe, lane, mark, moveFocus } from "./lanes.js";
import { statusWord } from "./layout.js";
import { runLink } from "./runs.js";

const LABEL_GAP = 12;

/** @type {[string, (run: RunColumn) => number | null | undefined, (amount: number) => string][]} */
const AMOUNTS = [
  ["Agent cost", (run) => run.spend.agent?.cost_usd, dollars],
  ["Judge cost", (run) => run.spend.judge?.cost_usd, dollars],
  ["Played user cost", (run) => run.spend.user?.cost_usd, dollars],
  ["Saved by replay", (run) => run.saved_usd, dollars],
  ["Agent tokens", (run) => run.spend.agent?.tokens, grouped],
  ["Judge tokens", (run) => run.spend.judge?.tokens, grouped],
  ["Played user tokens", (run) => run.spend.user?.tokens, grouped],
  ["Time", (run) => run.seconds, duration],
];

/** Shows as many of the labels as fit, whatever the width. @param {HTMLElement} row */
function thinned(row) {
  new ResizeObserver(() => {
    const end = row.getBoundingClientRect().right;
    let taken = -Infinity;
    for (const label of row.querySelectorAll("span")) {
      label.hidden = false;
      const { left, right } = label.getBoundingClientRect();
      label.hidden = left < taken + LABEL_GAP || right > end + LABEL_GAP;
      if (!label.hidden) taken = right;
    }
  }).observe(row);
  return row;
}

/** @param {RunColumn[]} runs */
function axisLane(runs) {
  const times = runs.map((run) => Date.parse(run.started));
  const days = (Math.max(...times) - Math.min(...times)) / 86_400_000;
  /** @type {Intl.DateTimeFormatOptions} */
  const format =
    days > 4 ? { month: "short", day: "numeric" } : { weekday: "short", hour: "numeric", minute: "2-digit" };
  return lane(
    "axis",
    null,
    thinned(columns(runs, (run) => el("span.soft", new Date(run.started).toLocaleString(undefined, format)))),
  );
}

/** @param {RunColumn[]} runs */
function changesLane(runs) {
  /** @param {RunColumn} run */
  const pin = ({ changes }) =>
    changes.length > 0 && el("span.pin", { title: changes.join("\n") }, changes[0].split(" ")[0]);
  return runs.some(pin) && lane("pins", el("span.soft", "Changes"), thinned(columns(runs, pin)));
}

/** @param {RunColumn[]} runs */
function verdictLane(runs) {
  /** @param {RunColumn} run */
  const cell = (run) => {
    const node = mark(run.verdict, runLink(run), `${run.verdict} · ${describe(run)}`);
    node.classList.toggle("aside", !run.in_trend);
    return node;
  };
  return lane("marks", el("b", "Verdict"), columns(runs, cell));
}

/** @param {RunColumn[]} runs @param {Landmark} latest @param {Series} series */
function plotLane(runs, latest, { name, points, range: [floor, ceiling], format }) {
  /** @param {number} value */
  const y = (value) => percent(0.86 - (0.72 * (value - floor)) / (ceiling - floor));
  /** @param {Point} point @param {number} offset */
  const x = ({ run }, offset = 0.5) => percent((runs.indexOf(run) + offset) / runs.length);
  const trend = points.filter(({ run }) => run.in_trend && run.verdict !== "error");
  const plot = svg(
    "svg",
    { role: "img", "aria-label": `${name} in each run` },
    [floor, ceiling].map((value) => svg("text", { x: -6, y: y(value), dy: 4, "text-anchor": "end" }, format(value))),
    points.map(
      (at) => at.limit !== null && svg("line.limit", { x1: x(at, 0), x2: x(at, 1), y1: y(at.limit), y2: y(at.limit) }),
    ),
    trend
      .slice(1)
      .map((to, at) => svg("line.trend", { x1: x(trend[at]), y1: y(trend[at].value), x2: x(to), y2: y(to.value) })),
    points.map((at) =>
      svg(
        `circle.${at.status}${at.run.in_trend ? "" : ".hollow"}`,
        { cx: x(at), cy: y(at.value), r: at.status === "fail" ? 4 : 2.5 },
        svg("title", `${name} ${at.text} · ${describe(at.run)}`),
      ),
    ),
  );
  const shown = points.find(({ run }) => run.id === latest.id) ?? trend.at(-1);
  return lane(
    "metric",
    el("div", el("div", name), shown && figureView(shown)),
    el(
      "div.plot",
      columns(runs, () => null),
      plot,
    ),
  );
}

/** @param {Point} point */
const figureView = ({ run, status, text, limit }) => [
  el("span.score", status === "skipped" ? text : statusWord(status, text)),
  " ",
  el("span.soft.small.source", limit !== null && `needs ${limit}, `, `at ${commitText(run) || moment(run.started)}`),
];

/** @param {RunColumn[]} runs @returns {Series[]} */
function metricSeries(runs) {
  const scores = runs.flatMap((run) =>
    run.metrics.map(({ name, score, threshold, status, text }) => ({
      name,
      run,
      value: score,
      limit: threshold,
      status,
      text,
    })),
  );
  return [...Map.groupBy(scores, ({ name }) => name)].map(([name, points]) => {
    const lowest = Math.min(...points.flatMap(({ value, limit }) => [value, limit ?? 1]));
    return {
      name,
      points,
      range: [Math.max(0, Math.floor(lowest * 10 - 0.3) / 10), 1],
      format: (score) => score.toFixed(1),
    };
  });
}

/** Those that any run reports. @param {RunColumn[]} runs @returns {Series[]} */
function amountSeries(runs) {
  return AMOUNTS.flatMap(([name, amountOf, format]) => {
    /** @type {Point[]} */
    const points = runs.flatMap((run) => {
      const value = amountOf(run);
      return typeof value === "number" ? [{ run, value, limit: null, status: "skipped", text: format(value) }] : [];
    });
    const largest = Math.max(0, ...points.map(({ value }) => value));
    return largest > 0
      ? [{ name, points, range: [0, largest], format: (amount) => (amount ? format(amount) : "0") }]
      : [];
  });
}

/** @param {RunColumn[]} runs @param {Standing} standing @param {Child} grid */
export function boardView(runs, standing, grid) {
  const plots = [...metricSeries(runs), ...amountSeries(runs)].map((series) => plotLane(runs, standing.run, series));
  const board = el(
    "section.card.board",
    { "aria-label": "Runs over time" },
    el("div.lanes", axisLane(runs), changesLane(runs), verdictLane(runs), plots, grid),
  );
  board.style.setProperty("--runs", String(runs.length));
  board.addEventListener("keydown", moveFocus);
  return board;
}
