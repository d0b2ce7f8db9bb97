// How the dashboard's pages name a run and link to each other. Every link keeps the suite and the branch.

import { branchView, commitView, repositoryLink, subjectView } from "./commits.js";
import { el } from "./dom.js";
import { moment, query } from "./format.js";
import { prose } from "./layout.js";

/** @param {string} key */
export const asked = (key) => new URLSearchParams(location.search).get(key);

/** @param {string | null} suite @param {Attributes} values */
export const homeLink = (suite, values = {}) => `/?${query({ suite, branch: asked("branch"), ...values })}`;

/** @param {string} suite @param {string} name */
export const caseLink = (suite, name) =>
  `/case?${query({ name, suite, branch: asked("branch"), before: asked("before") })}`;

/** With a case's name, it opens that case. @param {Landmark} run @param {string} [name] */
export function runLink({ id }, name) {
  const link = new URL(`/runs/${encodeURIComponent(id)}`, location.href);
  link.search = String(query({ branch: asked("branch") }));
  link.hash = String(query({ case: name }));
  return link.href;
}

/** @param {Landmark} run @param {string} [name] */
const whenView = (run, name) => el("a", { href: runLink(run, name) }, moment(run.started));

/** @param {Landmark} run @param {string} [name] */
export const landmarkView = (run, name) => [
  run.commit && [commitView(run), " "],
  run.subject && [subjectView(run), " "],
  run.edited && el("span.toned.warning", "with uncommitted edits "),
  run.commit && "· ",
  whenView(run, name),
];

/** @param {Blame} blame @param {string} [name] @returns {Record<string, Child>} */
export function blameFacts({ first_bad: bad, last_good: good, changes, command, caveat }, name) {
  const range = `${good?.commit}...${bad?.commit}`;
  return {
    "First bad": bad && landmarkView(bad, name),
    "Last good": good ? landmarkView(good, name) : !caveat && "none known",
    "What changed": changes.join("; "),
    "The commits between": command && bad && repositoryLink(bad, ["compare", range], el("code", command)),
    Note: caveat && prose(caveat),
  };
}

/** The columns that every table of runs has. @param {string} [name] @returns {Column<Landmark>[]} */
export const runColumns = (name) => [
  ["Run", (run) => whenView(run, name)],
  ["Commit", (run) => run.commit && [commitView(run), " ", subjectView(run)], ".wraps"],
  ["Branch", branchView],
];
