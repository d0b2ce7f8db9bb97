// The top of a report: the verdict, its reasons and the metrics.

const NAMES_LINKED = 20;
const ITEMS_UNFOLDED = 5;

const caseLink = (name, trial) => `#${query({ case: name, trial })}`;

function summaryView() {
  const { conditions, baseline } = data;
  return [
    verdict(data.verdict, data.headline, data.tally),
    facts({
      Commit: conditions.commit && el("code", shortCommit(conditions.head ?? conditions.commit), conditions.edited && "+"),
      Branch: conditions.branch,
      "Pull request": conditions.pull_request && `#${conditions.pull_request}`,
      Baseline: baseline && [baseline.branch, " ", el("code", shortCommit(baseline.commit) ?? baseline.id)],
      Agent: conditions.agent,
      Model: conditions.agent_model,
      Judge: conditions.judge_model,
      "Agent spend": data.agent_spend,
      "Judge spend": data.judge_spend,
      Took: duration(data.seconds),
    }),
  ];
}

function findingView(tone, finding, ...more) {
  const sentence = el(
    "p.text",
    prose(finding.message, (words) => withLinks(words, finding.cases ?? [])),
    " ",
    place(finding),
  );
  return el("li.finding", icon(tone), el("div", sentence, more));
}

/** A sentence names only the first few of its cases. */
function withLinks(words, names) {
  const patterns = names
    .slice(0, NAMES_LINKED)
    .sort((a, b) => b.length - a.length)
    .map((name) => name.replace(/[^\w\s]/g, "\\$&"));
  if (patterns.length === 0) return words;
  const listed = new RegExp(`(?<=[:,] )(${patterns.join("|")})(?=[,. ]|$)`);
  return words.split(listed).map((piece, at) => (at % 2 ? el("a", { href: caseLink(piece) }, piece) : piece));
}

const reasonView = (reason) => findingView(["error", "unknown"].includes(reason.kind) ? reason.kind : "fail", reason);

function weakeningView(weakening) {
  const value = (tag, text) => text !== null && el("p.text.small", el(tag, text));
  return findingView("warning", weakening, value("del", weakening.old), value("ins", weakening.new));
}

function findingsCard(title, items, view) {
  const rest = items.slice(ITEMS_UNFOLDED);
  return (
    items.length > 0 &&
    card(
      title,
      el(
        "div.findings.tight",
        el("ul.tight", items.slice(0, ITEMS_UNFOLDED).map(view)),
        rest.length > 0 && fold("", `${grouped(rest.length)} more`, () => el("ul.tight", rest.map(view))),
      ),
    )
  );
}

function gauge({ score, threshold, baseline, status }) {
  return svg(
    `svg.gauge.${status}`,
    { "aria-hidden": true },
    svg("rect.track", { width: "100%" }),
    score !== null && svg("rect.level", { width: percent(score) }),
    baseline !== null && svg("circle", { cx: percent(baseline), cy: 7, r: 3.5 }),
    threshold !== null && svg("line", { x1: percent(threshold), x2: percent(threshold), y2: 14 }),
  );
}

function metricsCard() {
  return (
    data.metrics.length > 0 &&
    el(
      "section.card",
      { "aria-label": "Metrics" },
      table(data.metrics, [
        ["Metric", (m) => [icon(m.status), " ", m.name]],
        ["", gauge, ".gauges.roomy"],
        ["Score", (m) => el("b", m.score_text), ".number"],
        ["Threshold", (m) => m.threshold_text, ".number"],
        ...(data.baseline ? [["Baseline", (m) => m.baseline_text, ".number.soft"]] : []),
        ["Cases", (m) => m.cases_text, ".number.soft.roomy"],
      ]),
    )
  );
}

function overview() {
  const findings = [
    findingsCard("Why", data.reasons, reasonView),
    findingsCard("Changes that weaken the suite", data.weakenings, weakeningView),
  ].filter(Boolean);
  const context = [
    metricsCard(),
    findingsCard("Notices", data.notices, (notice) => findingView(notice.level, notice)),
  ].filter(Boolean);
  if (findings.length === 0) return el("div.overview", context);
  return el("div.overview", el("div.stack", findings), el("div.stack", context));
}
