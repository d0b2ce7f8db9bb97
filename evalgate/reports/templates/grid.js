// Every case in every run, and the search that narrows them.

import { el, fill } from "./dom.js";
import { count, query } from "./format.js";
import { columns, describe, lane, mark } from "./lanes.js";
import { breakable } from "./layout.js";
import { asked, caseLink, runLink } from "./runs.js";

/**
 * Failing after a pass, longest first; then never passing; then the unsteady; then the rest; then the deleted.
 * @param {RunColumn[]} runs @param {GridRow} row
 */
function urgency(runs, { results }) {
  const trend = runs.some((run) => run.in_trend) ? runs.filter((run) => run.in_trend) : runs;
  if (!runs.slice(runs.indexOf(trend[trend.length - 1])).some((run) => results[run.id])) return -1;
  const statuses = trend.map((run) => results[run.id]?.[0]).filter((status) => status === "pass" || status === "fail");
  const streak = statuses.length - 1 - statuses.lastIndexOf("pass");
  if (streak === 0) return statuses.filter((status) => status === "fail").length / runs.length;
  return streak < statuses.length ? 3 + streak : 2;
}

/** @param {RunColumn[]} runs @param {string} suite @param {GridRow} row */
function caseLane(runs, suite, { name, results }) {
  /** @param {RunColumn} run */
  const cell = (run) => {
    const result = results[run.id];
    const href = run.has_files ? runLink(run, name) : caseLink(suite, name);
    return result && mark(result[0], href, `${result[0]} · ${describe(run)}\n${result[1]}`.trim());
  };
  return lane("marks", el("a", { href: caseLink(suite, name) }, breakable(name)), columns(runs, cell));
}

/** @param {Tone} tone @param {string} word */
const key = (tone, word) => el("span.key", el(`i.mark.${tone}`), word);

/** @param {RunColumn[]} runs @param {string} suite @param {Grid} first */
export function gridView(runs, suite, first) {
  const search = el("input", {
    type: "search",
    value: asked("search"),
    placeholder: "Find cases",
    "aria-label": "Find cases",
    autocomplete: "off",
  });
  const [grid, status] = [el("div.grid"), el("p.padded.soft.small", { role: "status" })];

  /** @param {Grid} found */
  function draw({ rows, more }) {
    const ranked = rows.map((row) => ({ row, rank: urgency(runs, row) })).sort((a, b) => b.rank - a.rank);
    fill(
      grid,
      ranked.map(({ row }) => caseLane(runs, suite, row)),
    );
    const rest = more ? ", with the latest misses first. Search for any other." : "";
    fill(status, rows.length === 0 ? "No case matches." : count(rows.length, "case") + rest);
  }

  // The server searches, since the page holds only some of a large suite's cases.
  async function find() {
    const wanted = search.value;
    const view = query({ suite, branch: asked("branch"), before: asked("before"), search: wanted });
    history.replaceState(null, "", `/?${view}`);
    try {
      const found = await (await fetch(`/grid?${view}`)).json();
      if (search.value === wanted) draw(found);
    } catch {
      fill(status, "The search got no answer. Is evalgate serve still running?");
    }
  }

  search.addEventListener("input", find);
  draw(first);
  const keys = [key("pass", "passed"), key("fail", "failed"), key("error", "error or unknown")];
  const hint = el("span.end", "A name opens the case's history, and a mark its transcript.");
  return [lane("heading", search, el("div.row.soft.small", keys, hint)), grid, status];
}
