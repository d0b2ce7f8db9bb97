// A report: under its overview, the list of cases beside the one that is open.

const ROWS_AT_ONCE = 200;
const WORST_FIRST = ["error", "unknown", "fail", "pass", "skipped"];
const CHANGE_TONES = { regressed: "fail", already_failing: "fail", fixed: "pass", flaky: "warning" };

const rank = (c) => (c.change === "regressed" ? 0 : c.blocking ? 10 : 20) + WORST_FIRST.indexOf(c.status);
const cases = data.cases.sort((a, b) => rank(a) - rank(b));
const casesByName = new Map(cases.map((c) => [c.name, c]));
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
  return el(
    "header.tight",
    el(
      "div.row",
      el("h2", c.name),
      statusWord(c.status),
      c.blocking && badge("blocks", "fail"),
      el("span.end", place(c)),
    ),
    c.description && el("p", c.description),
    about.length > 0 && el("p.soft.small", about.join(" · ")),
    c.unfinished &&
      el("p.note.error", `The run stopped with ${count(c.unfinished, "trial")} of this case still to do.`),
    commandView(c.reproduce),
  );
}

function caseView(c, wanted) {
  const trials = trialsOf(c.name);
  const shown = trials.find((t) => t.trial === wanted) ?? trials.find((t) => t.status === c.status) ?? trials[0];
  const tab = (t) =>
    el(
      "a.tab",
      { href: caseLink(c.name, t.trial), "aria-current": t === shown },
      icon(t.status),
      `${t.planned === false ? "Rerun" : "Trial"} ${t.trial}`,
    );
  const diff = c.before && c.output && part("Against the baseline", diffView(c.before, c.output));
  const absent = c.finished - trials.length;
  return [
    caseHeading(c),
    trials.length > 1 && el("nav.row.tabs", { "aria-label": "Trials" }, trials.map(tab)),
    absent > 0 &&
      el(
        "p.note",
        `This page lacks ${count(absent, "transcript")} of this case. See trials.jsonl, or run `,
        el("code", "evalgate show"),
        ".",
      ),
    trialView(shown ?? { error: c.error, checks: c.misses }, diff),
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
  (c.searchText ??= [c.name, c.description, c.output, c.error, c.tags, c.misses?.map((m) => m.message)]
    .join(" ")
    .toLowerCase());

const search = el("input", {
  type: "search",
  placeholder: "Search cases  ( / )",
  "aria-label": "Search cases",
  oninput: applyFilters,
});
const filters = [
  filterMenu(
    "Status",
    (c) => [c.status, c.blocking && "blocking", c.change && spaced(c.change)].filter(Boolean),
    applyFilters,
  ),
  filterMenu("Missed metric", (c) => c.misses?.map((check) => check.metric) ?? [], applyFilters),
  filterMenu("Tag", (c) => c.tags ?? [], applyFilters),
];
const total = el("span.soft.small.end", { role: "status" });
const list = el("nav.cases", { "aria-label": "Cases" });
const detail = el("article.detail.stack");
let matching = cases;
let opened = null;

function rowView(c) {
  return el(
    "a.case",
    { href: caseLink(c.name), "aria-current": c === opened, tabindex: c === opened ? 0 : -1 },
    icon(c.status),
    el("span.clip", c.name),
    el("span.row", changeBadge(c), c.trials > 1 && el("span.soft.small.number", `${c.passed}/${c.trials}`)),
    firstMiss(c) && el("span.why.soft.small.clip", firstMiss(c).slice(0, 200)),
  );
}

/** Draws one page of rows: the one that holds `position`. */
function drawRows(position) {
  const from = position - (position % ROWS_AT_ONCE);
  const to = Math.min(from + ROWS_AT_ONCE, matching.length);
  const turn = (label, next) => el("button", { onclick: () => (location.hash = caseLink(matching[next].name)) }, label);
  fill(
    list,
    from > 0 && turn(`${grouped(from)} earlier`, from - 1),
    matching.slice(from, to).map(rowView),
    to < matching.length && turn(`${grouped(matching.length - to)} more`, to),
    matching.length === 0 && el("p.empty", "No case matches."),
  );
  fill(total, matching.length < cases.length && `${grouped(matching.length)} of `, count(cases.length, "case"));
}

function openCase(c, trial) {
  const focused = document.activeElement.closest(".cases, .tabs");
  opened = c;
  fill(detail, c && caseView(c, trial));
  drawRows(Math.max(0, matching.indexOf(c)));
  const row = list.querySelector("[aria-current]");
  if (row)
    list.scrollTop = Math.min(
      row.offsetTop,
      Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight),
    );
  if (focused) (focused === list ? row : detail.querySelector(".tab[aria-current]"))?.focus({ preventScroll: true });
}

function applyFilters() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  matching = cases.filter(
    (c) => filters.every((f) => f.allows(c)) && words.every((word) => searchText(c).includes(word)),
  );
  openCase(matching.includes(opened) ? opened : matching[0]);
  history.replaceState(null, "", opened ? caseLink(opened.name) : "#");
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

showPage(
  {
    title: `${data.verdict}: ${data.suite}`,
    trail: [data.suite],
    aside: [moment(data.started), el("code", data.id)],
    home: data.home,
  },
  summaryView(),
  overview(),
  el(
    "section.card",
    el(
      "header.row",
      search,
      filters.map((filter) => filter.menu),
      total,
    ),
    el("div.browser", list, detail),
  ),
);
addEventListener("hashchange", followLink);
addEventListener("keydown", onKey);
followLink();
