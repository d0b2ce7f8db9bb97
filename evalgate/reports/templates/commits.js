// How a page names the code that a run was made on.

import { el } from "./dom.js";

// A pulled record can hold any text here, and only a repository's own address is safe to link to.
const REPOSITORY = /^https?:\/\/[\w.:-]+\/[\w.-]+\/[\w.-]+$/;

/** @param {Code} code @param {string[]} path @param {Child} label */
export function repositoryLink({ repository }, path, label) {
  if (!repository || !REPOSITORY.test(repository)) return label;
  return el("a", { href: [repository, ...path.map(encodeURIComponent)].join("/"), rel: "noreferrer" }, label);
}

/** With `+` for uncommitted edits. @param {Code} code */
export const commitText = ({ commit, edited }) => (commit ? commit.slice(0, 7) + (edited ? "+" : "") : "");

/** @param {Code} code */
export const commitView = (code) =>
  code.commit &&
  repositoryLink(
    code,
    ["commit", code.commit],
    el("code", { title: code.edited && "with uncommitted edits" }, commitText(code)),
  );

/** @param {Code} code */
export const subjectView = ({ subject, author }) => subject && [subject, author && el("span.soft", ` by ${author}`)];

/** @param {Code} code */
export const branchView = (code) => [
  code.pull_request ? [repositoryLink(code, ["pull", String(code.pull_request)], `#${code.pull_request}`), " "] : null,
  code.branch,
];
