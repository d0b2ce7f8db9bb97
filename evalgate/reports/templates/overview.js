// The top of a report: the verdict, its reasons, what changed, and the metrics.

import { branchView, commitView, subjectView } from "./commits.js";
import { requestChangeView } from "./diff.js";
import { el, svg } from "./dom.js";
import { grouped, percent, query } from "./format.js";
import { badge, card, facts, fold, icon, place, prose, table, verdict } from "./layout.js";

const NAMES_LINKED = 20;
const NAMES_LISTED = 8;
const ITEMS_UNFOLDED = 5;

/** @type {Record<string, Tone>} */
const CHANGE_TONES = { regressed: "fail", undecided: "warning", fixed: "pass" };

/** @param {string} change */
export const changeTone = (change) => CHANGE_TONES[change] ?? "notice";

/** @param {string} name */
const caseLink = (name) => el("a", { href: `#${query({ case: name })}` }, name);

/** @param {string[]} names */
const caseLinks = (names) => [
  names.slice(0, NAMES_LISTED).map((name, at) => [at > 0 && ", ", caseLink(name)]),
  names.length > NAMES_LISTED && ` and ${grouped(names.length - NAMES_LISTED)} more`,
];

/** A sentence names only the first few of its cases. @param {string} words @param {string[]} names */
function withLinks(words, names) {
  const patterns = names
    .slice(0, NAMES_LINKED)
    .sort((a, b) => b.length - a.length)
    .map((name) => name.replace(/[^\w\s]/g, "\\$&"));
  if (patterns.length === 0) return words;
  const listed = new RegExp(`(?<=[:,] )(${patterns.join("|")})(?=[,. ]|$)`);
  return words.split(listed).map((piece, at) => (at % 2 ? caseLink(piece) : piece));
}

/** @param {Tone} tone @param {Finding} finding @param {Child[]} more */
function findingView(tone, finding, ...more) {
  const sentence = prose(finding.message, (words) => withLinks(words, finding.cases ?? []));
  return el("li.finding", icon(tone), el("div", el("p.text", sentence, " ", place(finding)), more));
}

/** @template Item @param {string} title @param {Item[]} items @param {(item: Item, at: number) => Child} view */
function listCard(title, items, view) {
  const views = items.slice(0, ITEMS_UNFOLDED).map(view);
  const rest = items.slice(ITEMS_UNFOLDED);
  const more = rest.length > 0 && fold("", `${grouped(rest.length)} more`, () => el("ul.tight", rest.map(view)));
  return items.length > 0 && card(title, el("div.padded.tight", el("ul.tight", views), more));
}

/** @param {MetricRow} metric */
function gauge({ score, threshold, baseline, status }) {
  return svg(
    `svg.gauge.${status}`,
    { "aria-hidden": true },
    svg("rect.track", { width: "100%", y: 4, height: 6, rx: 3 }),
    score !== null && svg("rect.level", { width: percent(score), y: 4, height: 6, rx: 3 }),
    baseline !== null && svg("circle", { cx: percent(baseline), cy: 7, r: 3.5 }),
    threshold !== null && svg("line", { x1: percent(threshold), x2: percent(threshold), y2: 14 }),
  );
}

/** The name may wrap, but never away from its icon. @param {Child} mark @param {string} name */
const named = (mark, name) => el("span.named", mark, el("span", name));

/** @param {ReportPage} data */
function metricsCard({ metrics, baseline }) {
  /** @type {Column<MetricRow>[]} */
  const columns = [
    ["Metric", (metric) => named(icon(metric.status), metric.name), ".wraps"],
    ["Score", (metric) => el("div.scored", gauge(metric), el("b", metric.score_text)), ".number.gauges"],
    ["Threshold", (metric) => metric.threshold_text, ".number"],
    ["Baseline", (metric) => metric.baseline_text, ".number.soft"],
    ["Cases", (metric) => metric.cases_text, ".number.soft.folds"],
  ];
  const shown = columns.filter(([heading]) => baseline || heading !== "Baseline");
  return metrics.length > 0 && el("section.card", table("Metrics", metrics, shown, ".stacks"));
}

/** @param {ReportPage} data */
function usageCard({ usage, baseline }) {
  /** @type {Column<UsageRow>[]} */
  const columns = [
    ["The agent, for a trial", (row) => named(row.limit && icon(row.status), row.title), ".wraps"],
    ["Now", (row) => el("b", row.now), ".number"],
  ];
  if (baseline)
    columns.push(["Baseline", (row) => row.baseline, ".number.soft"], ["Change", (row) => row.change, ".number"]);
  if (usage.some((row) => row.limit)) columns.push(["Limit", (row) => row.limit, ".number"]);
  return usage.length > 0 && el("section.card", table("Cost, tokens and time", usage, columns, ".stacks"));
}

/** @param {ReportPage} data */
function standingCard({ changes, certainty }) {
  const lines = changes.map(([change, names]) => el("p", badge(change, changeTone(change)), " ", caseLinks(names)));
  return (
    (lines.length > 0 || certainty) &&
    card("Against the baseline", el("div.padded.tight", lines, certainty && el("p.soft", certainty)))
  );
}

/** @param {"del" | "ins"} tag @param {string | null} text */
const weakenedValue = (tag, text) => text !== null && el("p.text.small", el(tag, text));

/** @param {ReportPage} data */
export function overview(data) {
  const { code, baseline } = data;
  const findings = [
    listCard("Why", data.reasons, (reason) =>
      findingView(reason.kind === "error" || reason.kind === "unknown" ? reason.kind : "fail", reason),
    ),
    listCard("What changed in the requests", data.request_changes, (change, at) =>
      el("li", requestChangeView(change, at === 0, el("p.small", caseLinks(change.cases ?? [])))),
    ),
    listCard("What the agent does differently", data.tool_changes, ({ message, cases, link, is_write }) =>
      el(
        "li.finding",
        icon(is_write ? "warning" : "notice"),
        el(
          "div",
          el("p.text", prose(message), " ", el("a", { href: link }, "See a transcript")),
          el("p.small", caseLinks(cases)),
        ),
      ),
    ),
    listCard("Changes that weaken the suite", data.weakenings, (each) =>
      findingView("warning", each, weakenedValue("del", each.old), weakenedValue("ins", each.new)),
    ),
    standingCard(data),
  ].filter(Boolean);
  const figures = [
    metricsCard(data),
    usageCard(data),
    listCard("Notices", data.notices, (notice) => findingView(notice.level, notice)),
  ].filter(Boolean);
  return [
    verdict(data.verdict, data.headline, data.tally),
    facts({
      Commit: code.commit && [commitView(code), " ", subjectView(code)],
      Branch: code.branch && branchView(code),
      Baseline: baseline && [baseline.branch, " ", commitView(baseline) || (!baseline.branch && "an earlier run")],
      ...Object.fromEntries(data.facts),
    }),
    el("div.overview", findings.length > 0 ? [el("div.stack", findings), el("div.stack", figures)] : figures),
  ];
}
