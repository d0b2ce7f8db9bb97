// A suite over time. Verdicts, metrics and cases share one axis, with a column for each run, oldest first.

const { runs, scope } = data;
const latest = runs.at(-1);
const pageLink = (values) => `/?${query({ suite: scope.suite, branch: scope.branch, search: data.search, ...values })}`;
const caseLink = (name) => `/case?${query({ name, suite: scope.suite, branch: scope.branch })}`;
const describe = (run) => [moment(run.started), shortCommit(run.commit), branchOf(run)].filter(Boolean).join(" · ");
const isWhole = (run) => !run.subset && !run.no_judge;
const edge = (column) => percent(column / runs.length);

const lane = (kind, label, content) => el(`div.lane.${kind}`, el("div.label", label), content);

function columns(cellOf) {
  return el(
    "div.columns",
    runs.map((run, column) => el(run.changes.length > 0 ? "div.changed" : "div", cellOf(run, column))),
  );
}

function mark(status, href, title) {
  return el(`a.mark.${status}`, { href, title, "aria-label": title, tabindex: -1 });
}

function axisLane() {
  const every = Math.ceil(runs.length / 8);
  const days = (new Date(latest.started) - new Date(runs[0].started)) / 86_400_000;
  const format =
    days > 4 ? { month: "short", day: "numeric" } : { weekday: "short", hour: "numeric", minute: "2-digit" };
  const when = (run) => new Date(run.started).toLocaleString(undefined, format);
  return lane(
    "axis",
    null,
    columns((run, column) => column % every === 0 && el("span.soft", when(run))),
  );
}

function changesLane() {
  const hasRoom = (column) => runs.length < 16 || !runs[column + 1]?.changes.length;
  const pin = ({ changes }, column) =>
    changes.length > 0 &&
    el("span.pin", { title: changes.join("\n") }, hasRoom(column) ? changes[0].split(" ")[0] : changes[0][0]);
  return runs.some((run) => run.changes.length > 0) && lane("pins", el("span.soft", "Changes"), columns(pin));
}

function verdictLane() {
  const cell = (run) => mark(run.verdict, run.has_files && runLink(run), `${run.verdict} · ${describe(run)}`);
  return lane("marks", el("b", "Verdict"), columns(cell));
}

function metricLane(name) {
  const points = runs
    .map((run, column) => ({ run, column, ...(Object.hasOwn(run.scores, name) && run.metrics[name]) }))
    .filter((point) => point.status);
  const lowest = Math.min(...points.flatMap(({ score, threshold }) => [score, threshold ?? 1]));
  const floor = Math.max(0, Math.floor(lowest * 10 - 0.3) / 10);
  const y = (score) => percent(0.86 - (0.72 * (score - floor)) / (1 - floor));
  const x = ({ column }) => edge(column + 0.5);
  const whole = points.filter(({ run }) => isWhole(run));
  const last = whole.at(-1) ?? points.at(-1);

  const limit = ({ column, threshold }) =>
    threshold !== null &&
    svg("line.limit", { x1: edge(column), x2: edge(column + 1), y1: y(threshold), y2: y(threshold) });
  const segment = (to, index) =>
    svg("line.trend", { x1: x(whole[index]), y1: y(whole[index].score), x2: x(to), y2: y(to.score) });
  const dot = (point) =>
    svg(
      `circle.${point.status}${isWhole(point.run) ? "" : ".hollow"}`,
      { cx: x(point), cy: y(point.score), r: point.status === "fail" ? 4 : 2.5 },
      svg(
        "title",
        `${name} ${point.run.scores[name]}${isWhole(point.run) ? "" : ", on part of the suite"} · ${describe(point.run)}`,
      ),
    );
  const tick = (score) => svg("text", { x: -6, y: y(score), dy: 4, "text-anchor": "end" }, score.toFixed(1));

  const label = el(
    "div",
    el("div.clip", name),
    el(
      "span.score",
      last.status === "skipped" ? last.run.scores[name] : statusWord(last.status, last.run.scores[name]),
    ),
    last.threshold !== null && el("span.soft.small", ` needs ${last.threshold}`),
  );
  const plot = svg(
    "svg",
    { role: "img", "aria-label": `${name} in each run` },
    tick(1),
    tick(floor),
    points.map(limit),
    whole.slice(1).map(segment),
    points.map(dot),
  );
  return lane(
    "metric",
    label,
    el(
      "div.plot",
      columns(() => null),
      plot,
    ),
  );
}

/** Failing now after a pass, longest first; then never passing; then the unsteady; then the rest; then the deleted. */
function urgency({ cells }) {
  if (!cells.slice(Math.max(0, runs.findLastIndex(isWhole))).some(Boolean)) return -1;
  const statuses = cells.filter(Boolean).map(([status]) => status);
  const misses = statuses.filter((status) => status !== "pass").length;
  const streak = statuses.length - 1 - statuses.lastIndexOf("pass");
  if (streak === 0) return misses / runs.length;
  return streak < statuses.length ? 3 + streak : 2;
}

function caseLane({ name, cells }) {
  const cell = (run, column) => {
    if (!cells[column]) return null;
    const [status, message] = cells[column];
    return mark(
      status,
      run.has_files ? runLink(run, name) : caseLink(name),
      `${status} · ${describe(run)}\n${message}`.trim(),
    );
  };
  return lane("marks", el("a.clip", { href: caseLink(name), title: name }, name), columns(cell));
}

/** Arrow keys move between the marks, so that only each row's name is a tab stop. */
function moveFocus(event) {
  const from = event.target.closest(".lane.marks");
  const [across, down] =
    { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
  if (!from || across === undefined) return;
  const lanes = [...document.querySelectorAll(".lane.marks")];
  const slots = (row) => [...(row?.querySelectorAll(".label, .columns > div") ?? [])];
  const column = slots(from).findIndex((slot) => slot.contains(event.target));
  const ahead = across
    ? slots(from).filter((_, index) => (index - column) * across > 0)
    : lanes.filter((_, index) => (index - lanes.indexOf(from)) * down > 0).map((row) => slots(row)[column]);
  if (across + down < 0) ahead.reverse();
  ahead
    .map((slot) => slot.querySelector("a[href]"))
    .find(Boolean)
    ?.focus();
  event.preventDefault();
}

function casesHeading() {
  const onkeydown = ({ key, target }) =>
    key === "Enter" && location.assign(pageLink({ before: scope.before, search: target.value }));
  const key = (status, word) => el("span.key", el(`i.mark.${status}`), word);
  return el(
    "div.lane.heading",
    el(
      "div.label",
      el("input", {
        type: "search",
        value: data.search,
        placeholder: "Find cases",
        "aria-label": "Find cases",
        onkeydown,
      }),
    ),
    el(
      "div.row.soft.small",
      key("pass", "passed"),
      key("fail", "failed"),
      key("error", "error or unknown"),
      el("span.end", "A name opens the case's history, and a mark its transcript."),
    ),
  );
}

function boardView() {
  const metrics = [...new Set(runs.flatMap((run) => Object.keys(run.scores)))];
  const rows = data.rows.map((row) => [urgency(row), row]).sort(([a], [b]) => b - a);
  return el(
    "section.card.board",
    { onkeydown: moveFocus },
    el(
      "div.lanes",
      axisLane(),
      changesLane(),
      verdictLane(),
      metrics.map(metricLane),
      casesHeading(),
      el(
        "div.grid",
        rows.map(([, row]) => caseLane(row)),
      ),
      rows.length === 0 && el("p.empty", "No case matches."),
      data.more_rows &&
        el("p.empty", `These are ${rows.length} of the cases, with the latest misses first. Search for any other.`),
    ),
  );
}

function runsView() {
  const total = ({ counts }) => Object.values(counts).reduce((sum, number) => sum + number);
  const why = (run) => [...run.changes, run.reasons[0]?.message].filter(Boolean).join(" · ");
  return el(
    "section.card",
    table(runs.toReversed(), [
      ["Verdict", (run) => statusWord(run.verdict)],
      ...runColumns(),
      ["Passed", (run) => `${grouped(run.counts.pass)}/${grouped(total(run))}`, ".number"],
      ["Changes and reasons", (run) => el("span", { title: why(run) }, prose(why(run))), ".wide.soft"],
    ]),
  );
}

function menu(label, options, chosen, linkTo) {
  const option = ([value, text]) => el("option", { value, selected: value === chosen }, text);
  return el(
    "select",
    { "aria-label": label, onchange: ({ target }) => location.assign(linkTo(target.value)) },
    options.map(option),
  );
}

/** How the latest run's branch stands. */
function summaryView() {
  const own = runs.filter((run) => run.branch === latest.branch);
  const passed = own.filter((run) => run.verdict === "pass");
  const since = own[own.indexOf(passed.at(-1)) + 1];
  const green = isWhole(latest) ? "green" : "green on part of the suite";
  const red = since && passed.length > 0 ? `red, since ${shortCommit(since.commit) ?? moment(since.started)}` : "red";
  const detail = `${passed.length} of ${count(own.length, "run")}${own.length < runs.length ? " on this branch" : ""} passed. ${latest.reasons[0]?.message ?? ""}`;
  return verdict(latest.verdict, `${latest.branch ?? scope.suite} is ${since ? red : green}`, prose(detail));
}

const named = (values) => values.map((value) => [value, value]);
const controls = [
  data.older && el("a", { href: pageLink({ before: data.older }) }, "← Older"),
  scope.before && el("a", { href: pageLink() }, "Newest →"),
  data.suites.length > 1 && menu("Suite", named(data.suites), scope.suite, (suite) => `/?${query({ suite })}`),
  data.branches.length > 1 &&
    menu("Branch", [["", "Every branch"], ...named(data.branches)], scope.branch, (branch) => pageLink({ branch })),
];

showPage(
  { title: scope.suite ?? "history", trail: [scope.suite ?? "history"], aside: controls, home: "/" },
  latest
    ? [summaryView(), boardView(), runsView()]
    : el(
        "p.card.empty",
        "No runs yet. ",
        el("code", "evalgate run"),
        " adds one, and ",
        el("code", "evalgate pull"),
        " fetches those on GitHub.",
      ),
);
document.body.style.setProperty("--runs", runs.length);
// On a narrow screen, start at the newest runs.
document.querySelector(".board")?.scrollTo({ left: Number.MAX_SAFE_INTEGER });
