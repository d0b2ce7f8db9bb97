// What every page shares. `history.d.ts`, `report.d.ts` and `comparison.d.ts` hold what Python puts into each.

type Child = Node | string | number | false | null | undefined | Child[];
type Attributes = { [name: string]: string | number | boolean | null | undefined };
type TagOf<Selector> = Selector extends `${infer Tag}.${string}` ? Tag : Selector;
type ElementOf<Selector> =
  TagOf<Selector> extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[TagOf<Selector>] : HTMLElement;
type Column<Row> = [heading: Child, cell: (row: Row) => Child, classes?: string];

type Status = "pass" | "fail" | "error" | "unknown" | "skipped";
type Verdict = "pass" | "fail" | "error" | "partial";
type Tone = Status | Verdict | "notice" | "warning";

/** The code that a run was made on. */
interface Code {
  commit: string | null;
  edited: boolean;
  subject: string | null;
  author: string | null;
  repository: string | null;
  branch: string | null;
  pull_request: number | null;
}
