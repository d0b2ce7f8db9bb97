// A conversation, as `reports/transcript.py` lays it out. Where it differs from the baseline's, the two stand side by side.

import { comparedText } from "./diff.js";
import { el } from "./dom.js";
import { badge, block, fold } from "./layout.js";

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\[\s*\]|\{\s*\}|[[\]{},:]|\s+/g;
const MAX_INDENT = 20;

/** JSON over several lines, with every number and string as it was written. Other text is left alone. @param {string} text */
function indented(text) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  try {
    JSON.parse(text);
    return text.replace(JSON_TOKEN, (token) => {
      if (token === "[" || token === "{") depth++;
      if (token === "]" || token === "}") depth--;
      if (["[", "{", ","].includes(token)) return token + line();
      if (["]", "}"].includes(token)) return line() + token;
      return token === ":" ? ": " : token.trim();
    });
  } catch {
    return text;
  }
}

/** @param {Attachment} attachment */
function attachmentView({ name, media_type, data }) {
  if (!media_type.startsWith("image/")) return fold("", name, () => block(data));
  return el(
    "figure",
    el("img", { src: `data:${media_type};base64,${data}`, alt: name }),
    el("figcaption.soft.small", name),
  );
}

/** @typedef {(read: (step: Step) => string) => Child} Shown one of a step's texts, with any difference marked */

/** @param {Step} step @param {Shown} shown */
function callView(step, shown) {
  const { tool, status = "ok", attachments = [] } = step;
  const summary = [
    el("code.tool", tool),
    el(
      "code.soft.arguments",
      shown(({ text }) => text.slice(0, 300)),
    ),
    status !== "ok" && badge(status, status === "error" ? "fail" : "warning"),
    step.stood_in && badge("tool_results"),
  ];
  /** @param {string} label @param {(step: Step) => string} read */
  const labelled = (label, read) => [el("span.soft.small", label), el("pre", { tabindex: 0 }, shown(read))];
  return fold(".call", summary, () => [
    labelled("Arguments", ({ text }) => indented(text)),
    status !== "unanswered" &&
      labelled(status === "ok" ? "Result" : "Error", ({ result }) => indented(result ?? "(none)")),
    attachments.map(attachmentView),
  ]);
}

/** @param {Step} step @param {Shown} shown */
function bodyView(step, shown) {
  if (step.kind === "tool") return callView(step, shown);
  const text = () => shown(({ text }) => text);
  if (step.kind === "context")
    return fold(".call", el("span.clip", step.text.slice(0, 200)), () => el("pre", { tabindex: 0 }, text()));
  const { attachments = [] } = step;
  return [
    step.text || attachments.length > 0 ? el("p.text", text()) : el("p.soft", "(empty)"),
    attachments.map(attachmentView),
  ];
}

/** @param {Step} step @param {boolean} played @param {Shown} shown */
function stepView(step, played, shown = (read) => read(step)) {
  const who = step.kind === "user" && played ? "played user" : step.kind;
  return el(`div.step.${step.kind}`, el("span.who", who), el("div.tight", bodyView(step, shown)));
}

/** @param {Step} step @param {boolean} played */
function pairView(step, played) {
  const { before, change } = step;
  if (!change) return stepView(step, played);
  /** @param {number} side @returns {Shown | undefined} */
  const marked = (side) => before && ((read) => comparedText(read(before), read(step))[side]);
  const was = change === "removed" ? step : before;
  const pair = el(
    "div.pair",
    el("div.before", was ? stepView(was, played, marked(0)) : el("p.soft.small", "not in the baseline")),
    el("div.now", change === "removed" ? el("p.soft.small", "not in this trial") : stepView(step, played, marked(1))),
  );
  // Only opening the call shows a difference that lies in its result.
  if (before?.text === step.text) for (const call of pair.querySelectorAll("details")) call.open = true;
  return pair;
}

/** @param {Transcript} transcript */
export function conversationView({ turns = [], given = [], played = false }) {
  /** @param {Turn} turn */
  const turnView = ({ number, steps, about }) => {
    const first = steps.findIndex((step) => step.change);
    return el(
      "li.turn",
      turns.length > 1 && el("h4", `Turn ${number}`),
      steps.map((step, at) => [
        at === first && el("div.pair.sides.soft.small", el("div.before", "Baseline"), el("div.now", "This trial")),
        pairView(step, played),
      ]),
      about && el("p.spent.soft.small", about),
    );
  };
  const earlier = given.map((step) => stepView(step, false));
  return [
    given.length > 0 && el("div.turn.given", el("h4", "Earlier messages, given by the case"), earlier),
    el("ol.tight", turns.map(turnView)),
  ];
}
