// Variants side by side: which to ship, a table, quality against cost, and the cases where they differ.

import { el, pageData } from "./dom.js";
import { count, grouped, query } from "./format.js";
import { badge, breakable, card, prose, showPage, statusWord, table, verdict, warning } from "./layout.js";
import { scatterCard } from "./scatter.js";

const ROWS_SHOWN = 500;
const FINDING_TONES = { better: "pass", worse: "fail", noise: "skipped", unknown: "error" };

/** @type {ComparisonPage} */
const { comparison, headings, rows, reports } = pageData();
const { recommendation, differing } = comparison;

/** @param {string} name */
function toneOf(name) {
  if (name === recommendation.variant) return "pass";
  return recommendation.ruled_out.includes(name) ? "fail" : "contending";
}

/** @type {Variant[]} */
const variants = comparison.variants.map((variant, index) => ({
  ...variant,
  number: index + 1,
  tone: toneOf(variant.name),
  cells: rows[index],
  report: reports[index],
}));

/** @param {Variant} variant */
const numberTag = ({ number, tone, name }) => el(`span.number-tag.${tone}`, { title: name }, number);

/** @param {Variant} variant */
const nameView = (variant) => [
  el("a", { href: variant.report }, numberTag(variant), variant.name),
  " ",
  variant.tone === "pass" && badge(recommendation.sure ? "recommended" : "leads", "pass"),
  variant.tone === "fail" && badge("ruled out", "fail"),
];

/** @param {Variant} variant */
const findingView = ({ difference, cells }) =>
  difference && el(`span.toned.${FINDING_TONES[difference.finding]}`, cells.at(-1));

function standingsCard() {
  /** @type {Column<Variant>[]} */
  const figures = headings.map((heading, at) => [heading, (variant) => variant.cells[at], ".number"]);
  /** @type {Column<Variant>[]} */
  const columns = [
    [headings[0], nameView, ".wraps"],
    ...figures.slice(1, -1),
    [headings.at(-1), findingView, ".wraps"],
  ];
  return el("section.card", table("Variants", variants, columns, ".stacks"));
}

/** @param {Variant} variant @returns {Column<Disagreement>} */
function resultColumn(variant) {
  /** @param {Disagreement} row */
  const result = (row) => {
    const { status, passed, trials } = row.variants[variant.name];
    return el(
      "a",
      { href: `${variant.report}#${query({ case: row.name })}` },
      statusWord(status, `${passed}/${trials}`),
    );
  };
  return [numberTag(variant), result, ".number"];
}

function differingCard() {
  return card(
    `They differ on ${grouped(differing.length)} of ${count(comparison.cases, "case")}`,
    differing.length > 0
      ? table("Cases that differ", differing.slice(0, ROWS_SHOWN), [
          ["Case", (row) => breakable(row.name), ".wraps"],
          ...variants.map(resultColumn),
        ])
      : el("p.empty", "Every case has the same result in each."),
    differing.length > ROWS_SHOWN && el("p.empty", "The rest are in comparison.json."),
  );
}

showPage(
  {
    title: `compare: ${comparison.suite}`,
    trail: [comparison.suite, "compare"],
    aside: `${count(variants.length, "variant")} on ${count(comparison.cases, "case")}`,
  },
  verdict(recommendation.sure ? "pass" : "unknown", recommendation.headline, prose(recommendation.details.join(" "))),
  comparison.warnings.map(warning),
  standingsCard(),
  el("div.cards.unstretched", scatterCard(variants), differingCard()),
);
