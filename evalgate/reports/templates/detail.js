// The open case of a report, and one of its trials in full.

import { comparedText, requestChangeView } from "./diff.js";
import { el } from "./dom.js";
import { count } from "./format.js";
import { badge, block, commandView, fold, icon, place, prose, statusWord } from "./layout.js";
import { conversationView } from "./transcript.js";

/** @param {string} title @param {Child[]} body */
const part = (title, ...body) => el("section.tight", el("h3", title), body);

/** @param {string[]} marks */
const badges = (marks = []) => marks.map((mark) => badge(mark));

/** Sets what was expected above what came, in one column. @param {string} line */
function messageLine(line) {
  const [, label, rest] = line.match(/^(expected|got) (.*)/s) ?? [];
  return label ? el("p.text.labelled", el("span.soft", label, " "), el("span", rest)) : el("p.text", line);
}

/** @param {Check} check */
function checkView(check) {
  const title = el(
    "div.row",
    el("b", check.title),
    el("span.soft.small", check.about),
    badges(check.marks),
    el("span.end", place(check)),
  );
  return el(
    `li.check.${check.status}`,
    icon(check.status),
    el("div", title, check.message?.split("\n").map(messageLine)),
  );
}

/** @param {Ruling} ruling */
function rulingView({ title, answer, failed, marks, request }) {
  return el(
    "div.ruling.tight",
    el("div.row", el("b", title), failed && statusWord("error"), badges(marks)),
    el("p.text", answer),
    fold("", "What the judge was sent", () =>
      request.map(([label, text]) => [el("span.soft.small", label), block(text)]),
    ),
  );
}

/** @param {Transcript} transcript @param {Child} [preface] */
function transcriptView(transcript, preface) {
  const { error, checks = [], turns = [], rulings = [], ending, log } = transcript;
  return [
    error && el("pre.note.error", { tabindex: 0 }, error),
    checks.length > 0 && part("Checks", el("ul.checks", checks.map(checkView))),
    (turns.length > 0 || preface) &&
      part("Conversation", preface, conversationView(transcript), ending && el("p.soft.small", prose(ending))),
    rulings.length > 0 && part("The judge", rulings.map(rulingView)),
    log && part("Log", block(log)),
  ];
}

/** @param {CaseRow} row @param {TrialTranscript} trial */
function trialView(row, trial) {
  const { notes = [], against, request_changes: changes = [], earlier = [] } = trial;
  // A baseline without its transcripts leaves only the start of one answer to compare, that of the worst trial.
  const answers = !against && trial.status === row.status && row.divergence;
  return [
    notes.map((note) => el("p.note", prose(note))),
    changes.length > 0 &&
      part(
        "What changed in its requests",
        changes.map((change, at) => requestChangeView(change, at === 0)),
      ),
    transcriptView(trial, against && el("p.soft", against)),
    answers && part("Against the baseline", answersView(answers.before, answers.now)),
    earlier.length > 0 &&
      part(
        "Earlier tries",
        earlier.map((each) => fold("", each.title, () => transcriptView(each))),
      ),
  ];
}

/** @param {string} before @param {string} now */
function answersView(before, now) {
  const [left, right] = comparedText(before, now);
  return [
    el("p.text.labelled", el("span.soft", "before"), el("span", left)),
    el("p.text.labelled", el("span.soft", "now"), el("span", right)),
  ];
}

/** @param {CaseRow} row */
function headingView(row) {
  const about = [...(row.notes ?? []), ...(row.tags ?? []).map((tag) => `#${tag}`)];
  return el(
    "header.tight",
    el(
      "div.row",
      el("h2", row.name),
      statusWord(row.status),
      row.blocking && badge("blocks", "fail"),
      el("span.end", place(row)),
    ),
    row.description && el("p", row.description),
    about.length > 0 && el("p.soft.small", about.join(" · ")),
    row.unfinished &&
      el("p.note.error", `The run stopped with ${count(row.unfinished, "trial")} of this case still to do.`),
    commandView(row.reproduce),
  );
}

/**
 * @param {CaseRow} row @param {TrialTranscript[]} trials
 * @param {string} wanted a trial's number, or empty for the worst
 * @param {(trial: number) => string} trialLink
 */
export function detailView(row, trials, wanted, trialLink) {
  const shown = wanted
    ? trials.find((trial) => String(trial.number) === wanted)
    : (trials.find((trial) => trial.status === row.status) ?? trials.at(0));
  /** @param {TrialTranscript} trial */
  const tab = (trial) =>
    el(
      "a.tab",
      { href: trialLink(trial.number), "aria-current": trial === shown },
      icon(trial.status),
      trial.title,
      badges(trial.marks),
    );
  const absent = row.finished - trials.length;
  return [
    headingView(row),
    trials.some((trial) => trial !== shown) && el("nav.row.tabs", { "aria-label": "Trials" }, trials.map(tab)),
    absent > 0 &&
      el(
        "p.note",
        prose(
          `This page lacks ${count(absent, "transcript")} of this case. See trials.jsonl, or run \`evalgate show\`.`,
        ),
      ),
    wanted && !shown && el("p.note.warning", `This page has no trial ${wanted} of this case.`),
    shown ? trialView(row, shown) : !wanted && transcriptView({ title: "", error: row.error, checks: row.misses }),
  ];
}
