// The past of one case.

import { el, pageData } from "./dom.js";
import { card, facts, showPage, statusWord, table, verdict } from "./layout.js";
import { blameFacts, homeLink, landmarkView, runColumns } from "./runs.js";

/** @type {CasePage} */
const data = pageData();
const home = homeLink(data.suite);

/** @type {Column<CaseRun>[]} */
const columns = [
  ["Result", (run) => statusWord(run.status)],
  ...runColumns(data.case),
  ["Model", (run) => run.agent_model, ".soft"],
  ["Trials", ({ outcomes }) => outcomes && `${outcomes.replaceAll("0", "").length}/${outcomes.length}`, ".number"],
  ["Why", (run) => run.message, ".wraps.soft"],
];

showPage(
  { title: data.case, trail: [el("a", { href: home }, data.suite), data.case], home },
  verdict(data.status === "removed" ? "skipped" : data.status, data.case, data.headline),
  el(
    "section.card.padded.listed",
    facts({
      "Last run": landmarkView(data.run, data.case),
      ...(data.status !== "pass" && blameFacts(data, data.case)),
      "Flake rate": data.flake_text,
    }),
  ),
  card("Runs", table("Runs", data.runs, columns, ".stacks")),
);
