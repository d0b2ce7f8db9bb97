// The comparison, as `reports/comparison_views.py` fills it.

interface VariantStanding {
  name: string;
  pass_rate: number;
  interval: [low: number, high: number];
  cost_usd: number | null;
  tokens: number | null;
  seconds: number | null;
  difference: { finding: "better" | "worse" | "noise" | "unknown" } | null;
}

interface Disagreement {
  name: string;
  variants: Record<string, { status: Status; passed: number; trials: number }>;
}

interface ComparisonPage {
  comparison: {
    suite: string;
    cases: number;
    recommendation: { variant: string | null; sure: boolean; headline: string; details: string[]; ruled_out: string[] };
    variants: VariantStanding[];
    differing: Disagreement[];
    warnings: string[];
  };
  headings: string[];
  rows: string[][];
  reports: string[];
}

/** A variant with what the page needs to draw it. */
interface Variant extends VariantStanding {
  number: number;
  tone: "pass" | "fail" | "contending";
  cells: string[];
  report: string;
}
