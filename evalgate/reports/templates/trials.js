// The transcripts in a report: one line for each trial, `[the case's position, the transcript]`, parsed on demand.

const chunks = () => [...document.querySelectorAll("script.details")].map((chunk) => chunk.textContent ?? "");

/** @param {number} position @returns {TrialTranscript[]} */
export function trialsOf(position) {
  const start = `\n[${position},`;
  const trials = [];
  for (const lines of chunks()) {
    for (let at = lines.indexOf(start); at >= 0; at = lines.indexOf(start, at + 1)) {
      trials.push(JSON.parse(lines.slice(at, lines.indexOf("\n", at + 1)))[1]);
    }
  }
  return trials.sort((a, b) => a.number - b.number);
}

/** @returns {Iterable<[position: number, trial: TrialTranscript]>} */
function* parsed() {
  for (const lines of chunks()) for (const line of lines.split("\n")) if (line) yield JSON.parse(line);
}

/** What was said and which tools were called, by the case's position. */
export function spokenText() {
  /** @type {Set<string>[]} */
  const texts = [];
  for (const [position, { turns = [], given = [] }] of parsed()) {
    texts[position] ??= new Set();
    for (const { kind, tool = "", text, change } of [...given, ...turns.flatMap((turn) => turn.steps)]) {
      if (kind !== "context" && change !== "removed") texts[position].add(`${tool} ${text}`);
    }
  }
  return texts.map((each) => [...each].join(" "));
}
