// A run: its verdict, reasons and metrics, then every case beside the one that is open.

const ROWS_AT_ONCE = 200;
const LINKS_PER_REASON = 6;
const ITEMS_UNFOLDED = 5;
const WORST_FIRST = ["error", "unknown", "fail", "pass", "skipped"];
const CHANGE_TONES = { regressed: "fail", already_failing: "fail", fixed: "pass", flaky: "warning" };

const rank = (c) => (c.change === "regressed" ? 0 : c.blocking ? 10 : 20) + WORST_FIRST.indexOf(c.status);
const cases = data.cases.sort((a, b) => rank(a) - rank(b));
const casesByName = new Map(cases.map((c) => [c.name, c]));
const caseLink = (name, trial) => `#${query({ case: name, trial })}`;
const spaced = (word) => word.replaceAll("_", " ");
const changeBadge = (c) => c.change && badge(spaced(c.change), CHANGE_TONES[c.change]);

/** A case's trials. Only the lines that are its own are parsed. */
function trialsOf(name) {
  const start = `\n{"case":${JSON.stringify(name).replaceAll("<", "\\u003c")},`;
  const trials = [];
  for (const { textContent: lines } of document.querySelectorAll("script.details")) {
    for (let at = lines.indexOf(start); at >= 0; at = lines.indexOf(start, at + 1)) {
      trials.push(parseExactly(lines.slice(at, lines.indexOf("\n", at + 1))));
    }
  }
  return trials.sort((a, b) => a.trial - b.trial);
}

function summaryView() {
  const { conditions, baseline } = data;
  return [
    verdict(data.verdict, data.headline, data.tally),
    facts({
      Commit: conditions.commit && el("code", shortCommit(conditions.head ?? conditions.commit)),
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
  return el("li.finding", icon(tone), el("div", el("p.text", finding.message), el("div.row.small", more, place(finding))));
}

function reasonView(reason) {
  const named = reason.cases.filter((name) => casesByName.has(name));
  const links = named.slice(0, LINKS_PER_REASON).map((name) => el("a", { href: caseLink(name) }, name));
  const rest = named.length > links.length && el("span.soft", `and ${grouped(named.length - links.length)} more`);
  return findingView(["error", "unknown"].includes(reason.kind) ? reason.kind : "fail", reason, links, rest);
}

function weakeningView(weakening) {
  return findingView("warning", weakening, weakening.old && el("del", weakening.old), weakening.new && el("ins", weakening.new));
}

function findingsCard(title, items, view) {
  const rest = items.slice(ITEMS_UNFOLDED);
  return items.length > 0 && card(title, el("div.findings.tight",
    el("ul.tight", items.slice(0, ITEMS_UNFOLDED).map(view)),
    rest.length > 0 && fold("", `${grouped(rest.length)} more`, () => el("ul.tight", rest.map(view)))));
}

function gauge({ score, threshold, baseline, status }) {
  return svg(`svg.gauge.${status}`, { "aria-hidden": true },
    svg("rect.track", { width: "100%" }),
    score !== null && svg("rect.level", { width: percent(score) }),
    baseline !== null && svg("circle", { cx: percent(baseline), cy: 7, r: 3.5 }),
    threshold !== null && svg("line", { x1: percent(threshold), x2: percent(threshold), y2: 14 }));
}

function metricsCard() {
  return data.metrics.length > 0 && el("section.card", { "aria-label": "Metrics" }, table(data.metrics, [
    ["Metric", (m) => [icon(m.status), " ", m.name]],
    ["", gauge, ".gauges"],
    ["Score", (m) => el("b", m.score_text), ".number"],
    ["Threshold", (m) => m.threshold_text, ".number"],
    ...(data.baseline ? [["Baseline", (m) => m.baseline_text, ".number.soft"]] : []),
    ["Cases", (m) => m.cases_text, ".number.soft"],
  ]));
}

function commandView(command) {
  const code = el("code", command);
  const onclick = async ({ target }) => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard.writeText(command);
    fill(target, "Copied");
  };
  return el("div.command", code, navigator.clipboard && el("button", { onclick }, "Copy"));
}

function caseHeading(c) {
  const about = [...(c.notes ?? []), ...(c.tags ?? []).map((tag) => `#${tag}`)];
  return el("header.tight",
    el("div.row", el("h2", c.name), statusWord(c.status), changeBadge(c), c.blocking && badge("blocks", "fail"),
      el("span.end", place(c))),
    c.description && el("p", c.description),
    about.length > 0 && el("p.soft.small", about.join(" · ")),
    c.unfinished && el("p.note.error", `The run stopped with ${count(c.unfinished, "trial")} of this case still to do.`),
    commandView(c.reproduce));
}

function caseView(c, wanted) {
  const trials = trialsOf(c.name);
  const shown = trials.find((t) => t.trial === wanted) ?? trials.find((t) => t.status === c.status) ?? trials[0];
  const tab = (t) => el("a.tab", { href: caseLink(c.name, t.trial), "aria-current": t === shown },
    icon(t.status), `${t.planned === false ? "Rerun" : "Trial"} ${t.trial}`);
  const diff = c.before && c.output && part("Against the baseline", diffView(c.before, c.output));
  const absent = c.finished - trials.length;
  const misses = c.misses ?? [];
  // A miss of the case as a whole, such as `min_score`, may stand in no trial.
  const inTrials = new Set(trials.flatMap((t) => t.checks ?? []).map((check) => check.check));
  return [
    caseHeading(c),
    trials.length > 1 && el("nav.row.tabs", { "aria-label": "Trials" }, trials.map(tab)),
    absent > 0 && el("p.note", `This page lacks ${count(absent, "transcript")} of this case. See trials.jsonl, or run `,
      el("code", "evalgate show"), "."),
    checksView(misses.filter((check) => !inTrials.has(check.check))),
    shown ? trialView(shown, diff) : [errorView(c.error), diff],
  ];
}

/** A menu of the values that occur, and the test that its choice stands for. */
function filterMenu(label, valuesOf, onchange) {
  const totals = new Map();
  for (const c of cases) for (const value of new Set(valuesOf(c))) totals.set(value, (totals.get(value) ?? 0) + 1);
  const options = [...totals].map(([value, total]) => el("option", { value }, `${value} (${grouped(total)})`));
  const menu = el("select", { "aria-label": label, onchange }, el("option", `Any ${label.toLowerCase()}`), options);
  return { menu: totals.size > 0 && menu, allows: (c) => menu.selectedIndex === 0 || valuesOf(c).includes(menu.value) };
}

const firstMiss = (c) => c.error ?? (c.misses?.find((check) => check.status === c.status)?.message || "");
const searchText = (c) =>
  (c.searchText ??= [c.name, c.description, c.output, c.error, c.tags, c.misses?.map((m) => m.message)].join(" ").toLowerCase());

const search = el("input", { type: "search", placeholder: "Search cases  ( / )", "aria-label": "Search cases", oninput: applyFilters });
const filters = [
  filterMenu("Status", (c) => [c.status, c.blocking && "blocking", c.change && spaced(c.change)].filter(Boolean), applyFilters),
  filterMenu("Missed metric", (c) => c.misses?.map((check) => check.metric) ?? [], applyFilters),
  filterMenu("Tag", (c) => c.tags ?? [], applyFilters),
];
const total = el("span.soft.small.end", { role: "status" });
const list = el("nav.cases", { "aria-label": "Cases" });
const detail = el("article.detail.stack");
let matching = cases;
let opened = null;

function rowView(c) {
  return el("a.case", { href: caseLink(c.name), "aria-current": c === opened, tabindex: c === opened ? 0 : -1 },
    icon(c.status), el("span.clip", c.name),
    el("span.row", changeBadge(c), c.trials > 1 && el("span.soft.small.number", `${c.passed}/${c.trials}`)),
    firstMiss(c) && el("span.why.soft.small.clip", firstMiss(c).slice(0, 200)));
}

/** Draws one page of rows: the one that holds `position`. */
function drawRows(position) {
  const from = position - (position % ROWS_AT_ONCE);
  const to = Math.min(from + ROWS_AT_ONCE, matching.length);
  const turn = (label, next) => el("button", { onclick: () => (location.hash = caseLink(matching[next].name)) }, label);
  fill(list,
    from > 0 && turn(`${grouped(from)} earlier`, from - 1),
    matching.slice(from, to).map(rowView),
    to < matching.length && turn(`${grouped(matching.length - to)} more`, to),
    matching.length === 0 && el("p.empty", "No case matches."));
  fill(total, matching.length < cases.length && `${grouped(matching.length)} of `, count(cases.length, "case"));
}

function openCase(c, trial) {
  const focused = document.activeElement.closest(".cases, .tabs");
  opened = c;
  fill(detail, c && caseView(c, trial));
  drawRows(Math.max(0, matching.indexOf(c)));
  const row = list.querySelector("[aria-current]");
  if (row) list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight));
  if (focused) (focused === list ? row : detail.querySelector(".tab[aria-current]"))?.focus({ preventScroll: true });
}

function applyFilters() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  matching = cases.filter((c) => filters.every((f) => f.allows(c)) && words.every((word) => searchText(c).includes(word)));
  openCase(matching.includes(opened) ? opened : matching[0]);
}

function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  const named = casesByName.get(link.get("case"));
  openCase(named ?? matching[0], Number(link.get("trial")));
  const { top } = detail.getBoundingClientRect();
  if (named && (top < 0 || top > innerHeight / 2)) detail.scrollIntoView();
}

function onKey(event) {
  const typing = event.target.matches("input, select");
  const arrows = event.target === search || list.contains(event.target);
  const move = (arrows && { ArrowDown: 1, ArrowUp: -1 }[event.key]) || (!typing && { j: 1, k: -1 }[event.key]);
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (move) {
    const next = matching[matching.indexOf(opened) + move];
    if (next) location.replace(caseLink(next.name));
  } else if (event.key === "/" && !typing) search.focus();
  else return;
  event.preventDefault();
}

const findings = [
  findingsCard("Why", data.reasons, reasonView),
  findingsCard("Changes that weaken the suite", data.weakenings, weakeningView),
].filter(Boolean);
const context = [metricsCard(), findingsCard("Notices", data.notices, (notice) => findingView(notice.level, notice))].filter(Boolean);

showPage(
  { title: `${data.verdict}: ${data.suite}`, trail: [data.suite], aside: [moment(data.started), el("code", data.id)], home: data.home },
  summaryView(),
  el("div.overview", findings.length > 0 ? [el("div.stack", findings), el("div.stack", context)] : context),
  el("section.card",
    el("header.row", search, filters.map((filter) => filter.menu), total),
    el("div.browser", list, detail)),
);
addEventListener("hashchange", followLink);
addEventListener("keydown", onKey);
followLink();
