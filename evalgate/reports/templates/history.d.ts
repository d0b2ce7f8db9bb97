// The dashboard's pages, as `history/dashboard.py` fills them.

interface Landmark extends Code {
  id: string;
  started: string;
  agent_model: string | null;
}

interface Blame {
  last_good: Landmark | null;
  first_bad: Landmark | null;
  changes: string[];
  caveat: string | null;
  command: string | null;
}

interface Standing extends Blame {
  suite: string;
  branch: string | null;
  verdict: Verdict;
  headline: string;
  notes: string[];
  run: Landmark;
  reasons: { message: string }[];
  failing: (Blame & { case: string; flaky: boolean })[];
  failing_cases: number;
  flakiest: { case: string; text: string }[];
  recent_runs: number;
  other_suites: { suite: string; verdict: Verdict; headline: string }[];
}

interface RunColumn extends Landmark {
  verdict: Verdict;
  whole: boolean;
  in_trend: boolean;
  has_files: boolean;
  changes: string[];
  passed: number;
  cases: number;
  reason: string | null;
  metrics: { name: string; score: number; text: string; threshold: number | null; status: Status }[];
  seconds: number;
  cost_usd: number | null;
  saved_usd: number | null;
  spend: Partial<Record<"agent" | "judge" | "user", { cost_usd: number | null; tokens: number | null }>>;
}

interface GridRow {
  name: string;
  results: Record<string, [status: Status, message: string] | undefined>;
}

interface Grid {
  rows: GridRow[];
  more: boolean;
}

interface TrendsPage {
  standing: Standing;
  warning: string | null;
  spending: string | null;
  base: string | null;
  suites: string[];
  branches: string[];
  older: string | null;
  runs: RunColumn[];
  grid: Grid;
}

interface CaseRun extends Landmark {
  status: Status;
  outcomes: string;
  message: string;
}

interface CasePage extends Blame {
  case: string;
  suite: string;
  status: Status | "removed";
  headline: string;
  flake_text: string;
  run: Landmark;
  runs: CaseRun[];
}

interface ProblemPage {
  title: string;
  message: string;
  suite: string | null;
  branch: string | null;
}

/** One line of the board: a value for each run that has one. */
interface Series {
  name: string;
  points: Point[];
  range: [floor: number, ceiling: number];
  format: (value: number) => string;
}

interface Point {
  run: RunColumn;
  value: number;
  limit: number | null;
  status: Status;
  text: string;
}
