// How the dashboard's pages name a run and link to it.

const runLink = (run, name) => `/runs/${encodeURIComponent(run.id)}${name ? `#${query({ case: name })}` : ""}`;
const branchOf = (run) => (run.pull_request ? `#${run.pull_request} ${run.branch ?? ""}` : run.branch);

/** The columns that every table of runs starts with. With a case's name, the links open that case. */
function runColumns(name) {
  const when = (run) =>
    run.has_files
      ? el("a", { href: runLink(run, name) }, moment(run.started))
      : [moment(run.started), " ", el("span.soft", "(folder gone)")];
  return [
    ["Run", when],
    ["Commit", (run) => el("code", shortCommit(run.commit) ?? "–", run.commit && run.edited && "+")],
    ["Branch", branchOf],
    ["Model", (run) => run.agent_model, ".soft"],
  ];
}
