// The dashboard: how a branch stands, what broke it, and its runs over time.

import { boardView } from "./board.js";
import { commitView, subjectView } from "./commits.js";
import { el, pageData } from "./dom.js";
import { count, dollars, duration, grouped } from "./format.js";
import { gridView } from "./grid.js";
import { badge, breakable, card, facts, prose, showPage, statusWord, table, verdict, warning } from "./layout.js";
import { asked, blameFacts, caseLink, homeLink, landmarkView, runColumns } from "./runs.js";

/** @type {TrendsPage} */
const data = pageData();
const { standing, runs } = data;
const { suite } = standing;

/** @param {{ case: string }} row */
const caseName = (row) => el("a", { href: caseLink(suite, row.case) }, breakable(row.case));

function causeCard() {
  const isRed = standing.first_bad !== null;
  if (standing.verdict === "pass") return null;
  const reasons = standing.reasons.slice(0, 3).map(({ message }) => el("p.text", prose(message)));
  return card(
    isRed ? "What broke it" : "What went wrong",
    el("div.padded.tight.listed", (isRed || standing.caveat) && facts(blameFacts(standing)), reasons),
  );
}

function suitesCard() {
  return (
    standing.other_suites.length > 0 &&
    card(
      "Other suites",
      table("Other suites", standing.other_suites, [
        ["Suite", (row) => el("a", { href: homeLink(row.suite) }, breakable(row.suite)), ".wraps"],
        ["How it stands", (row) => statusWord(row.verdict, row.headline), ".wraps"],
      ]),
    )
  );
}

function failingCard() {
  const { failing, failing_cases: total } = standing;
  /** @param {Blame} blame */
  const since = ({ first_bad: bad, last_good: good, caveat }) => {
    if (!bad && caveat) return el("span.soft", "The order of its commits is unknown.");
    if (!bad || !good)
      return el("span.soft", bad ? "No earlier pass is known." : "It passed at times, and did not block.");
    return bad.commit ? [commitView(bad), " ", subjectView(bad)] : landmarkView(bad);
  };
  return (
    total > 0 &&
    card(
      count(total, "failing case"),
      table("Failing cases", failing, [
        ["Case", (row) => [caseName(row), " ", row.flaky && badge("flaky")], ".wraps"],
        ["Failing since", since, ".wraps"],
      ]),
      total > failing.length && el("p.padded.soft.small", `The grid below has the other ${total - failing.length}.`),
    )
  );
}

function flakiestCard() {
  return card(
    `Flakiest cases in the last ${count(standing.recent_runs, "run")}${standing.branch ? ` of ${standing.branch}` : ""}`,
    standing.flakiest.length === 0
      ? el("p.padded.soft", "No case has missed by chance.")
      : table("Flakiest cases", standing.flakiest, [
          ["Case", caseName, ".wraps"],
          ["Missed by chance", (row) => row.text, ".number"],
        ]),
  );
}

function runsCard() {
  /** @type {Column<RunColumn>[]} */
  const columns = [
    ["Verdict", (run) => statusWord(run.verdict)],
    ...runColumns(),
    ["Passed", (run) => `${grouped(run.passed)}/${grouped(run.cases)}`, ".number"],
    ["Cost", (run) => run.cost_usd !== null && dollars(run.cost_usd), ".number"],
    ["Time", (run) => duration(run.seconds), ".number"],
    ["Notes", runNotes, ".wraps.soft"],
  ];
  return card("Runs", table("Runs", runs.toReversed(), columns, ".stacks"));
}

/** @param {RunColumn} run */
function runNotes({ whole, has_files, changes, reason }) {
  const notes = [!whole && "part of the suite", !has_files && "folder gone", ...changes, reason]
    .filter(Boolean)
    .join(" · ");
  return notes && el("span.brief", { title: notes }, prose(notes));
}

/** @param {string} label @param {string[][]} options @param {string} chosen @param {(value: string) => string} linkTo */
function menu(label, options, chosen, linkTo) {
  const select = el(
    "select",
    { "aria-label": label, autocomplete: "off" },
    options.map(([value, text]) => new Option(text, value, value === chosen, value === chosen)),
  );
  select.addEventListener("change", () => location.assign(linkTo(select.value)));
  // Back can bring the page as it was left, with the choice that led away from it.
  addEventListener("pageshow", () => {
    select.value = chosen;
  });
  return select;
}

/** The search can change after the page is drawn, so a link reads it when it is followed. @param {Attributes} values */
const viewLink = (values) => homeLink(suite, { search: asked("search"), ...values });

/** @param {string} label @param {string | null} before */
function pageLink(label, before) {
  const link = el("a", { href: viewLink({ before }) }, label);
  link.addEventListener("click", () => link.setAttribute("href", viewLink({ before })));
  return link;
}

function controls() {
  const others = data.branches.filter((branch) => branch !== data.base);
  const branches = [["", data.base ?? "No branch"], ["*", "Every branch"], ...others.map((branch) => [branch, branch])];
  const branch = asked("branch") === "*" ? "*" : standing.branch === data.base ? "" : (standing.branch ?? "");
  const suites = data.suites.map((name) => [name, name]);
  return [
    data.older && pageLink("← Older", data.older),
    asked("before") && pageLink("Newest →", null),
    suites.length > 1 && menu("Suite", suites, suite, (name) => homeLink(name, { branch: null })),
    others.length > 0 && menu("Branch", branches, branch, (name) => viewLink({ branch: name })),
  ];
}

const headline = standing.other_suites.length > 0 ? `${suite}: ${standing.headline}` : standing.headline;
const board = boardView(runs, standing, gridView(runs, suite, data.grid));
showPage(
  { title: headline, trail: [suite], aside: controls(), home: homeLink(suite) },
  verdict(standing.verdict, headline, ["From the run of ", landmarkView(standing.run)]),
  [...standing.notes, data.warning].map((note) => note && warning(note)),
  el("div.cards", causeCard(), failingCard(), suitesCard(), flakiestCard()),
  data.spending && el("p.soft", `Spent ${data.spending}.`),
  board,
  runsCard(),
);
board.scrollTo({ left: board.scrollWidth }); // a narrow screen starts at the newest runs
