// Each variant's pass rate against what it costs.

import { el, svg } from "./dom.js";
import { dollars, duration, grouped, percent } from "./format.js";
import { card } from "./layout.js";

const TAG_SIZE = 22;

/** @type {["cost_usd" | "tokens" | "seconds", string, (amount: number) => string][]} */
const AXES = [
  ["cost_usd", "cost", dollars],
  ["tokens", "tokens", grouped],
  ["seconds", "time", duration],
];

/** A round step that covers `largest` in at most four. @param {number} largest */
function roundStep(largest) {
  const unit = 10 ** Math.floor(Math.log10(largest / 4));
  return unit * ([1, 2, 5].find((times) => unit * times * 4 >= largest) ?? 10);
}

/** Moves each numbered tag sideways until it covers no other. Its dot stays where it belongs. @param {Element} plot */
function spreadTags(plot) {
  /** @type {DOMRect[]} */
  const placed = [];
  const frame = plot.getBoundingClientRect();
  for (const tag of plot.querySelectorAll(".tag")) {
    for (let step = 1; ; step++) {
      const side = (tag.previousElementSibling?.getBoundingClientRect().x ?? 0) > frame.x + frame.width / 2 ? -1 : 1;
      tag.setAttribute("transform", `translate(${side * (step * TAG_SIZE - 6)})`);
      const box = tag.getBoundingClientRect();
      if (placed.every(({ x, y }) => Math.hypot(x - box.x, y - box.y) >= TAG_SIZE - 1)) break;
    }
    placed.push(tag.getBoundingClientRect());
  }
}

/** Against cost where two variants report one; else against tokens, or time. @param {Variant[]} variants */
export function scatterCard(variants) {
  const axis = AXES.find(([key]) => {
    const amounts = variants.map((variant) => variant[key]).filter((amount) => amount !== null);
    return amounts.length > 1 && Math.max(...amounts) > 0;
  });
  if (!axis)
    return card("Pass rate against cost", el("p.empty", "Too few variants report their cost, tokens or time."));
  const [key, noun, format] = axis;
  const largest = 1.05 * Math.max(...variants.map((variant) => variant[key] ?? 0));
  const step = roundStep(largest);
  const steps = Math.ceil(largest / step);
  /** @param {number} amount */
  const x = (amount) => percent(amount / (steps * step));
  /** @param {number} rate */
  const y = (rate) => percent(1 - rate);

  /** @param {Variant} variant */
  const point = ({ [key]: amount, name, number, tone, pass_rate, interval, cells }) =>
    amount !== null &&
    svg(
      `g.point.${tone}`,
      svg("title", `${name}: ${cells[1]} at ${format(amount)}`),
      svg("line", { x1: x(amount), x2: x(amount), y1: y(interval[0]), y2: y(interval[1]) }),
      svg("circle", { cx: x(amount), cy: y(pass_rate), r: 4 }),
      svg(
        "g.tag",
        svg("circle", { cx: x(amount), cy: y(pass_rate), r: 10 }),
        svg("text", { x: x(amount), y: y(pass_rate), dy: 4, "text-anchor": "middle" }, number),
      ),
    );
  const title = `Pass rate against the ${noun} of a trial`;
  const plot = svg(
    "svg",
    { role: "img", "aria-label": title },
    [0, 0.25, 0.5, 0.75, 1].map((rate) => [
      svg("line.rule", { x2: "100%", y1: y(rate), y2: y(rate) }),
      svg("text", { x: -8, y: y(rate), dy: 4, "text-anchor": "end" }, percent(rate)),
    ]),
    Array.from({ length: steps + 1 }, (_, at) =>
      svg("text", { x: x(at * step), y: "100%", dy: 24, "text-anchor": "middle" }, at ? format(at * step) : "0"),
    ),
    variants.map(point),
  );
  const unknown = variants.filter((variant) => variant[key] === null).map(({ name }) => name);
  const note = unknown.length > 0 && ` Left out, with unknown ${noun}: ${unknown.join(", ")}.`;
  const frame = el(
    "div.scatter",
    plot,
    el("p.soft.small", "Up and to the left is better. A bar is the 95% interval.", note),
  );
  new ResizeObserver(() => frame.clientWidth > 0 && spreadTags(plot)).observe(frame);
  return card(title, frame);
}
