// The past of one case.

const landmark = (run) =>
  run && [el("code", shortCommit(run.commit) ?? run.id), " ", el("span.soft", moment(run.started))];
const trialsOf = ({ outcomes }) => outcomes && `${outcomes.replaceAll("0", "").length}/${outcomes.length}`;

function standing({ first_bad: bad, last_good: good }) {
  if (bad) return good ? `Failing since ${shortCommit(bad.commit) ?? moment(bad.started)}` : "Has never passed";
  return data.status === "pass" ? "Passed its latest run" : "Its latest run decided nothing";
}

showPage(
  { title: data.case, trail: [data.suite, data.case], home: `/?${query({ suite: data.suite })}` },
  verdict(data.status, data.case, standing(data)),
  facts({
    "Flake rate": data.flake_text,
    "Last good": landmark(data.last_good),
    "First bad": landmark(data.first_bad),
    "What changed": data.changes.join("; "),
    "The commits between": data.command && el("code", data.command),
  }),
  el(
    "section.card",
    table(data.runs, [
      ["Result", (run) => statusWord(run.status)],
      ...runColumns(data.case),
      ["Trials", trialsOf, ".number"],
      ["Why", (run) => el("span", { title: run.message }, run.message), ".wide.soft"],
    ]),
  ),
);
