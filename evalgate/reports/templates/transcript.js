// One trial in full: its checks, the conversation, the judge's rulings and the log.
// Stored trials leave out every field that is at its default.

const MAX_DIFF_WORDS = 1500;

/** JSON.parse, but an id too long for a double keeps its digits. */
function parseExactly(text) {
  const exact = (key, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value;
  return JSON.parse(text, exact);
}

function pretty(value) {
  if (typeof value !== "string") return JSON.stringify(value ?? null, null, 2);
  try {
    return /^\s*[[{]/.test(value) ? pretty(parseExactly(value)) : value;
  } catch {
    return value;
  }
}

const part = (title, ...body) => el("section.tight", el("h3", title), body);
const place = ({ file, line }) => file && el("code.soft.place", line ? `${file}:${line}` : file);
const block = (text) => el("pre", { tabindex: 0 }, text);

/** The body is built on first opening, since a tool's result can be megabytes long. */
function fold(selector, summary, body) {
  const ontoggle = () => node.children.length === 1 && node.append(el("div.tight", body()));
  const node = el(`details${selector}`, { ontoggle }, el("summary", summary));
  return node;
}

function checkView(check) {
  // Rounded down, so that a near miss never reads as 1.00.
  const score = check.score > 0 && check.score < 1 && (Math.floor(check.score * 100 + 1e-9) / 100).toFixed(2);
  const title = el(
    "div.row",
    el("b", check.label ?? check.check, check.turn && ` (turn ${check.turn})`),
    el("span.soft.small", [check.metric !== check.check && check.metric, score].filter(Boolean).join(" · ")),
    check.gate && badge("gate"),
    check.soft && badge("soft"),
    el("span.end", place(check)),
  );
  return el(
    `li.check.${check.status}`,
    icon(check.status),
    el("div", title, check.message.split("\n").map(messageLine)),
  );
}

/** Sets what was expected above what came, in one column. */
function messageLine(line) {
  const [, label, rest] = line.match(/^(expected|got) (.*)/s) ?? [];
  return label ? el("p.text.labelled", el("span.soft", label, " "), el("span", rest)) : el("p.text", line);
}

function attachmentView({ name, media_type, data }) {
  if (!media_type.startsWith("image/")) return fold("", name, () => block(data));
  return el(
    "figure",
    el("img", { src: `data:${media_type};base64,${data}`, alt: name }),
    el("figcaption.soft.small", name),
  );
}

const step = (who, ...body) => el(`li.step.${who}`, el("span.who", who), el("div.tight", body));

function messageView({ role, text, attachments = [] }) {
  return step(role === "user" ? "user" : "agent", el("p.text", text), attachments.map(attachmentView));
}

function callView({ name, args, result, status = "ok" }) {
  const summary = [
    el("code.tool", name),
    el("code.soft.clip", JSON.stringify(args ?? {}).slice(0, 300)),
    status !== "ok" && badge(status, status === "error" ? "fail" : "warning"),
  ];
  const body = () => [
    el("span.soft.small", "Arguments"),
    block(pretty(args ?? {})),
    status !== "unanswered" && [el("span.soft.small", status === "ok" ? "Result" : "Error"), block(pretty(result))],
  ];
  return step("tool", fold(".call", summary, body));
}

function turnView({ prompt, reply, seconds }) {
  const said = reply.messages ?? [{ role: "assistant", text: reply.output }];
  const callsAfter = Map.groupBy(reply.tool_calls ?? [], (call) => Math.min(call.after ?? 0, said.length));
  const calls = (position) => callsAfter.get(position)?.map(callView);
  const spent = [
    reply.model,
    seconds !== undefined && seconds !== null && duration(seconds),
    reply.usage && count(reply.usage.input_tokens + reply.usage.output_tokens, "token"),
    !reply.tool_calls && "tool calls not reported",
  ];
  return [
    prompt && said[0].role !== "user" && messageView(prompt),
    reply.context?.length > 0 &&
      step(
        "context",
        fold(".call", count(reply.context.length, "passage"), () => reply.context.map(block)),
      ),
    said.map((message, position) => [
      calls(position),
      message.text || message.attachments ? messageView(message) : null,
    ]),
    calls(said.length),
    el("li.spent.soft.small", spent.filter(isShown).join(" · ")),
  ];
}

function rulingView({ request, verdict, explanation, error, cached }) {
  return el(
    "div.ruling.tight",
    el("div.row", error ? statusWord("error") : el("b", verdict), cached && badge("cached")),
    el("p.text", error ?? explanation),
    fold("", "The exact request", () => block(pretty(request))),
  );
}

/** `[tag, text]` pieces that turn `before` into `after`, by their longest common run of words. */
function wordDiff(before, after) {
  const [a, b] = [before, after].map((text) => (text.match(/\s*\S+\s*/g) ?? []).slice(0, MAX_DIFF_WORDS));
  const same = (i, j) => i < a.length && j < b.length && a[i].trim() === b[j].trim();
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = same(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const pieces = [];
  const add = (tag, word) => (pieces.at(-1)?.[0] === tag ? (pieces.at(-1)[1] += word) : pieces.push([tag, word]));
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (same(i, j)) {
      add("span", b[j++]);
      i++;
    } else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) add("del", a[i++]);
    else add("ins", b[j++]);
  }
  return pieces;
}

function diffView(before, after) {
  if (before === after) return el("p.soft", "The answer starts exactly as the baseline's did.");
  const pieces = wordDiff(before, after);
  const side = (label, without) =>
    el(
      "li.step",
      el("span.who", label),
      el(
        "p.text",
        pieces.filter(([tag]) => tag !== without).map(([tag, text]) => el(tag, text)),
      ),
    );
  return el("ol.steps.diff", side("before", "ins"), side("now", "del"));
}

function trialView({ error, checks = [], turns = [], rulings = [], retried = [], log }, diff) {
  return [
    error && el("pre.note.error", { tabindex: 0 }, error),
    checks.length > 0 && part("Checks", el("ul.checks", checks.map(checkView))),
    diff,
    turns.length > 0 && part("Conversation", el("ol.steps", turns.map(turnView))),
    rulings.length > 0 && part("The judge", rulings.map(rulingView)),
    retried.length > 0 && part("Errors of earlier tries", retried.map(block)),
    log && part("Log", block(log)),
  ];
}
