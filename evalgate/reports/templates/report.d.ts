// The report, as `reports/html.py` fills it. A field that Python leaves out at its default is optional here.

interface Place {
  file?: string | null;
  line?: number | null;
}

interface Finding extends Place {
  message: string;
  cases?: string[];
}

interface MetricRow {
  name: string;
  status: Status;
  score: number | null;
  threshold: number | null;
  baseline: number | null;
  score_text: string;
  threshold_text: string;
  baseline_text: string;
  cases_text: string;
}

interface UsageRow {
  title: string;
  now: string;
  baseline: string;
  change: string;
  limit: string;
  status: Status;
}

interface Check extends Place {
  title: string;
  status: Status;
  about?: string;
  marks?: string[];
  message?: string;
}

interface CaseRow extends Place {
  name: string;
  status: Status;
  trials: number;
  passed: number;
  finished: number;
  reproduce: string;
  blocking?: boolean;
  change?: string;
  error_age?: "new error" | "old error";
  notes?: string[];
  tags?: string[];
  description?: string;
  unfinished?: number;
  error?: string;
  misses?: Check[];
  missed_metrics?: string[];
  divergence?: { before: string; now: string };
}

interface RequestChange {
  summary: string;
  diff?: string;
  /** In place of `diff`, the position of the page's change that has it. */
  diff_in?: number;
  note?: string | null;
  cases?: string[];
}

interface ReportPage {
  home: { href: string; label: string } | null;
  id: string;
  suite: string;
  verdict: Tone;
  headline: string;
  tally: string;
  started: string;
  code: Code;
  baseline: Code | null;
  facts: [label: string, text: string][];
  reasons: (Finding & { kind: string })[];
  weakenings: (Finding & { old: string | null; new: string | null })[];
  notices: (Finding & { level: "notice" | "warning" })[];
  changes: [change: string, cases: string[]][];
  request_changes: RequestChange[];
  tool_changes: { message: string; cases: string[]; link: string; is_write: boolean }[];
  metrics: MetricRow[];
  usage: UsageRow[];
  certainty: string;
  cases: CaseRow[];
}

interface Attachment {
  name: string;
  media_type: string;
  data: string;
}

interface Step {
  kind: "user" | "agent" | "tool" | "context";
  text: string;
  tool?: string;
  result?: string;
  status?: "ok" | "error" | "unanswered";
  stood_in?: boolean;
  attachments?: Attachment[];
  change?: "added" | "removed" | "changed";
  before?: Step;
}

interface Turn {
  number: number;
  steps: Step[];
  about?: string;
}

interface Ruling {
  title: string;
  answer: string;
  failed?: boolean;
  marks?: string[];
  request: [label: string, text: string][];
}

interface Transcript {
  title: string;
  turns?: Turn[];
  given?: Step[];
  played?: boolean;
  ending?: string;
  error?: string;
  checks?: Check[];
  rulings?: Ruling[];
  log?: string;
}

interface TrialTranscript extends Transcript {
  number: number;
  status: Status;
  marks?: string[];
  notes?: string[];
  against?: string;
  request_changes?: RequestChange[];
  earlier?: Transcript[];
}

/** All that the reader can choose. It is kept in the address. */
type View = Record<"case" | "trial" | "search" | "status" | "metric" | "tag", string>;
