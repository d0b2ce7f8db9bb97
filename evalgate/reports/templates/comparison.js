// Variants side by side: a table, quality against cost, and the cases where they differ.

const ROWS_SHOWN = 500;
const TONES = { better: "pass", worse: "fail", noise: "skipped", unknown: "error" };
const AXES = [
  ["cost_usd", "Cost of a trial", (value) => `$${Number(value.toPrecision(3))}`],
  ["tokens", "Tokens in a trial", (value) => grouped(Math.round(value))],
  ["seconds", "Time for a trial", duration],
];

const { comparison, reports } = data;
const [headings, ...rows] = data.table;
const variants = comparison.variants.map((variant, index) => ({ ...variant, index, cells: rows[index] }));
const toneOf = (variant) => TONES[variant.difference?.finding] ?? "first";
const numbered = (variant) => [el(`span.number-tag.${toneOf(variant)}`, variant.index + 1), variant.name];

function standingsView() {
  const name = (variant) => el("a", { href: reports[variant.index] }, numbered(variant));
  const columns = headings.map((heading, at) => [heading, (variant) => variant.cells[at], ".number"]);
  const finding = (variant) => el(`span.toned.${toneOf(variant)}`, variant.cells.at(-1));
  return el("section.card", table(variants, [["Variant", name], ...columns.slice(1, -1), [headings.at(-1), finding]]));
}

/** A round step that covers `largest` in at most five. */
function roundStep(largest) {
  const unit = 10 ** Math.floor(Math.log10(largest / 5));
  return unit * [1, 2, 5, 10].find((times) => unit * times * 5 >= largest);
}

/** Against cost if every variant reports one; else against tokens, or time. */
function plotView() {
  const known = ([key]) =>
    variants.every((variant) => variant[key] !== null) && variants.some((variant) => variant[key] > 0);
  const axis = AXES.find(known);
  if (!axis) return card("Quality against cost", el("p.empty", "Not every variant reports its cost, tokens or time."));
  const [key, title, format] = axis;
  const largest = 1.05 * Math.max(...variants.map((variant) => variant[key]));
  const step = roundStep(largest);
  const steps = Math.ceil(largest / step);
  const x = (value) => percent(value / (steps * step));
  const y = (rate) => percent(1 - rate);

  const level = (rate) => [
    svg("line.rule", { x2: "100%", y1: y(rate), y2: y(rate) }),
    svg("text", { x: -8, y: y(rate), dy: 4, "text-anchor": "end" }, percent(rate)),
  ];
  const tick = (_, at) =>
    svg("text", { x: x(at * step), y: "100%", dy: 18, "text-anchor": "middle" }, format(at * step));
  const point = (variant) => {
    const [across, up] = [x(variant[key]), y(variant.pass_rate)];
    return svg(
      `g.point.${toneOf(variant)}`,
      svg("title", `${variant.name}: ${variant.cells[1]} at ${format(variant[key])}`),
      svg("line", { x1: across, x2: across, y1: y(variant.interval[0]), y2: y(variant.interval[1]) }),
      svg("circle", { cx: across, cy: up, r: 10 }),
      svg("text", { x: across, y: up, dy: 4, "text-anchor": "middle" }, variant.index + 1),
    );
  };
  return card(
    `Pass rate against ${title.toLowerCase()}`,
    el(
      "div.scatter",
      svg(
        "svg",
        { role: "img", "aria-label": `Pass rate against ${title.toLowerCase()}` },
        [0, 0.25, 0.5, 0.75, 1].map(level),
        Array.from({ length: steps + 1 }, tick),
        variants.map(point),
      ),
      el(
        "p.soft.small",
        "Up and to the left is better. A bar is the 95% interval.",
        key !== "cost_usd" && " Not every variant reports a cost.",
      ),
    ),
  );
}

function differingView() {
  const { differing } = comparison;
  const result = (variant) => (row) => {
    const { status, passed, trials } = row.variants[variant.name];
    return el(
      "a",
      { href: `${reports[variant.index]}#${query({ case: row.name })}` },
      statusWord(status, `${passed}/${trials}`),
    );
  };
  const heading = (variant) => el(`span.number-tag.${toneOf(variant)}`, { title: variant.name }, variant.index + 1);
  const columns = [
    ["Case", (row) => row.name, ".wide"],
    ...variants.map((variant) => [heading(variant), result(variant), ".number"]),
  ];
  return card(
    `They differ on ${grouped(differing.length)} of ${count(comparison.cases, "case")}`,
    differing.length > 0
      ? table(differing.slice(0, ROWS_SHOWN), columns)
      : el("p.empty", "Every case has the same result in each."),
    differing.length > ROWS_SHOWN && el("p.empty", "The rest are in comparison.json."),
  );
}

showPage(
  { title: `compare: ${comparison.suite}`, trail: [comparison.suite, "compare"] },
  el(
    "div",
    el("h1", data.headline),
    el(
      "p.soft",
      `${count(variants.length, "variant")} on ${count(comparison.cases, "case")}. A comparison never gates.`,
    ),
  ),
  comparison.warnings.map((warning) => el("p.note.warning", icon("warning"), " ", prose(warning))),
  standingsView(),
  el("div.pair", plotView(), differingView()),
);
