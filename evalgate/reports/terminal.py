"""The report at the end of a run: what went wrong, the metrics, and the verdict last, where the eye lands."""

from collections.abc import Sequence

from evalgate.common.diffs import excerpt
from evalgate.common.errors import Problem
from evalgate.common.text import count, listing, score_text
from evalgate.record.run import CaseResult, Notice, Run
from evalgate.reports import conduct, reasons, shared_errors, standing, traffic, wording
from evalgate.reports.console import Console, Piece

_CASES_SHOWN = 25
_PROBLEMS_SHOWN = 100
_MARKS = {"pass": "✓", "fail": "✗", "error": "!", "unknown": "?", "skipped": "-"}


def print_report(run: Run, folder: str, console: Console) -> None:
    _print_changes(run, console)
    # Under `block_on: regression` the cases that are as they were are named below, and need no more than that.
    as_before = {case.name for case in standing.groups(run).as_before} if run.blocks_on_regression else ()
    troubled = [case for case in wording.troubled(run) if case.name not in as_before]
    groups, has_several_changes = shared_errors.grouped(run, troubled), len(traffic.changes(run)) > 1
    for group in groups[:_CASES_SHOWN]:
        _print_cases(run, group, console, with_difference=has_several_changes)
    if left_out := sum(map(len, groups[_CASES_SHOWN:])):
        console.print(f"\n… and {count(left_out, 'more case')}; `evalgate show NAME` prints one in full.")
    _print_conduct(run, folder, console)
    print_weakenings(run, console)
    _print_metrics(run, console)
    _print_usage(run, console)
    console.print()
    shown = {group[0].name for group in groups[:_CASES_SHOWN]}
    for change, names in wording.changes(run).items():
        if not shown.issuperset(names):  # their headings say so
            console.print((f"{change}: ", "bold"), listing(names, 8))
    for note in traffic.traffic_notes(run):
        console.print(note)
    print_notices(run.notices, console)
    console.print((f"{run.verdict.upper()} ", run.verdict), (wording.headline(run), "bold"), f": {wording.tally(run)}")
    for reason in reasons.told_once(run):
        first, _, rest = reason.partition("\n")
        console.print("  - ", first)
        if rest:
            console.quote(rest, indent=4)
    if certainty := standing.certainty(run):
        console.print(certainty)
    console.print((" · ".join(filter(None, [f"{run.seconds:.1f} s", wording.spending(run)])), "dim"))
    console.print((f"Report: {folder}/report.html", "dim"))


def _print_changes(run: Run, console: Console) -> None:
    changes = traffic.changes(run)
    if changes:
        console.print("\n", ("What changed", "bold"))
    for change in changes[: traffic.CHANGES_SHOWN]:
        console.print("  ", traffic.change_heading(run, change))
        if details := "\n".join(filter(None, [excerpt(change.difference.diff), traffic.varying_note(run, change)])):
            console.quote(details)
    if left_out := len(changes[traffic.CHANGES_SHOWN :]):
        console.print(f"  … and {count(left_out, 'more change')}, listed in report.html.")


def _print_conduct(run: Run, folder: str, console: Console) -> None:
    if run.tool_changes:
        console.print("\n", (conduct.TITLE, "bold"))
    for change in run.tool_changes[: conduct.SHOWN]:
        console.print("  ", conduct.sentence(run, change))
        names = f"{listing(change.cases)}: " if len(change.cases) > 1 else ""  # the address names the first
        console.print((f"    {names}{folder}/report.html{conduct.anchor(change)}", "dim"))
    if left_out := len(run.tool_changes[conduct.SHOWN :]):
        console.print(f"  … and {count(left_out, 'more change')}, listed in report.html.")


def _print_cases(run: Run, group: list[CaseResult], console: Console, *, with_difference: bool) -> None:
    """One case, and those that share its error."""
    case, *others = group
    word = "soft" if case.status == "pass" and not case.blocking else case.status
    is_worse = case.blocking and case.status == "pass"  # though its checks pass
    notes = "; ".join(wording.case_notes(run, case))
    heading: Piece = (
        ("WORSE ", "fail") if is_worse else (f"{word.upper()} ", case.status if case.blocking else "warning")
    )
    console.print("\n", heading, (case.name, "bold"), f" ({notes})" if notes else "")
    if case.error:
        console.print(f"  {case.file}:{case.line}")
        console.quote(shared_errors.text(case))
    if others:
        console.print(f"  the same in {count(len(others), 'more case')}: {listing([each.name for each in others])}")
    for diff in shared_errors.own_diffs(run, group)[:3]:
        console.quote(excerpt(diff))
    if wordings := shared_errors.other_wordings(group):
        console.quote(listing(wordings, 3, "\n"))
    for check in wording.findings(case):
        console.print(f"  {check.file}:{check.line}: ", (wording.check_title(check), "bold"))
        console.quote(check.message)
    if with_difference and (first := traffic.first_difference(case)):
        console.print(("  first difference: ", "dim"), first)
    if lines := wording.divergence_lines(case, 300):
        console.print(("  against the baseline", "dim"))
        console.quote("\n".join(lines))
    console.print((f"  rerun: {wording.reproduce(run, case)}", "dim"))


def print_notices(notices: list[Notice], console: Console) -> None:
    for notice in notices:
        place = f"{notice.file}:{notice.line}: " if notice.file else ""
        console.print((f"{notice.level}: ", "warning" if notice.level == "warning" else "dim"), place, notice.message)


def print_weakenings(run: Run, console: Console) -> None:
    for weakening in run.weakenings[:_PROBLEMS_SHOWN]:
        first, _, values = wording.weakening_text(weakening).partition("\n")
        console.print("\n", ("WEAKER ", "warning"), f"{weakening.file}:{weakening.line}: {first}")
        if values:
            console.quote(values)
    if left_out := len(run.weakenings[_PROBLEMS_SHOWN:]):
        console.print(f"\n… and {count(left_out, 'more weakening')}, listed in run.json.")


def _print_metrics(run: Run, console: Console) -> None:
    rows: list[list[Piece]] = [[(title, "dim") for title in ("  metric", "score", "threshold", "baseline", "cases")]]
    for name, metric in run.metrics.items():
        score, before = score_text(metric.score, metric.threshold), score_text(metric.baseline, metric.threshold)
        label: Piece = (f"{_MARKS[metric.status]} {name}", metric.status)
        rows.append([label, score, wording.threshold_text(metric), before, wording.metric_cases(metric)])
    if run.metrics:
        console.print()
        console.table(row if run.baseline else row[:3] + row[4:] for row in rows)


def _print_usage(run: Run, console: Console) -> None:
    titles = (
        "  agent, for a trial",
        "now",
        *(["baseline", "change"] if run.baseline else []),
        "limit" if run.policy.limits else "",
    )
    rows: list[list[Piece]] = [[(title, "dim") for title in titles]]
    for row in standing.usage_rows(run):
        label: Piece = (f"{_MARKS[row.status]} {row.title}", row.status) if row.limit else f"  {row.title}"
        rows.append([label, row.now, *([row.baseline, row.change] if run.baseline else []), row.limit])
    if len(rows) > 1:
        console.print()
        console.table(rows)


def print_problems(problems: Sequence[Problem], console: Console) -> None:
    for problem in problems[:_PROBLEMS_SHOWN]:
        console.print(*([str(problem)] if problem.where else [("error: ", "fail"), problem.message]))
    if len(problems) > 1 or problems[0].where:
        shown = f", of which {_PROBLEMS_SHOWN} are shown" if len(problems) > _PROBLEMS_SHOWN else ""
        console.print((f"{count(len(problems), 'problem')}{shown}. Nothing was run.", "fail"))
