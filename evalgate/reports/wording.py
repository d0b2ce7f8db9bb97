"""Sentences that every report shares."""

import posixpath
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from evalgate.common.text import count, shorten
from evalgate.record.run import CaseResult, Change, Divergence, Metric, Run, Weakening
from evalgate.record.trial import WORST_FIRST, CheckResult, Spend

_HEADLINES = {"pass": "passed", "fail": "failed", "error": "could not be checked", "partial": "is not decided yet"}
_URGENCY: dict[Change | None, int] = {"regressed": 0, "undecided": 1, "already_failing": 3, "flaky": 3}
_ALLOWANCES = {"noise": "within noise", "as_low_before": "as low before", "undecided": "undecided"}


def headline(run: Run) -> str:
    return f"{run.suite} {'was interrupted' if run.interrupted else _HEADLINES[run.verdict]}"


def tally(run: Run) -> str:
    """`1 passed, 3 errors, of 4`."""
    cases = Counter("unfinished" if case.unfinished else case.status for case in run.cases)
    parts = [f"{cases['pass']:,} passed"]
    if worse := sum(case.blocking and case.status == "pass" and case.change == "regressed" for case in run.cases):
        parts[0] += f" ({worse:,} of them regressed)"
    excused = " but not blocking" if run.verdict == "pass" else ""
    if cases["fail"]:
        parts.append(f"{cases['fail']:,} failed{excused}")
    if cases["error"]:
        parts.append(count(cases["error"], "error"))
    parts += [f"{cases[status]:,} {status}" for status in ("unknown", "skipped", "unfinished") if cases[status]]
    return f"{', '.join(parts)}, of {len(run.cases):,}"


def threshold_text(metric: Metric) -> str:
    if metric.threshold is None:
        return "soft" if metric.soft else "none may regress" if metric.allowance else "all must pass"
    if metric.score is None or metric.soft:
        return f"{metric.threshold:g} (unused)"
    if metric.allowance:
        return f"{metric.threshold:g} ({_ALLOWANCES[metric.allowance]})"
    return "0 (cannot fail)" if metric.threshold == 0 else f"{metric.threshold:g}"


def metric_cases(metric: Metric) -> str:
    total = metric.passed + metric.failed + metric.errors
    errors = f", {metric.errors:,} not checked" if metric.errors else ""
    return f"{metric.passed:,} of {total:,} passed{errors}" if total else ""


def dollars(amount: float) -> str:
    return f"${amount:,.{2 if amount >= 1 else 4}f}"


def spend_text(spend: Spend) -> str:
    tokens = "tokens unknown" if spend.tokens is None else count(spend.tokens, "token")
    cost = "cost unknown" if spend.cost_usd is None else dollars(spend.cost_usd)
    return f"{count(spend.calls, 'call')}, {tokens}, {cost}"


def spending(run: Run) -> str:
    spends = {
        "stored replies" if run.kind == "grade" else "agent": run.agent_spend,
        "played user": run.user_spend,
        "judge": run.judge_spend,
    }
    return "; ".join(f"{who}: {spend_text(spend)}" for who, spend in spends.items() if spend.calls)


def repository_path(directory: str, file: str) -> str:
    """A file's path from the repository's root. A `directory` of `..` puts that root in a folder of the workspace."""
    if levels := directory.split("/").count(".."):
        return file.split("/", levels)[-1]
    return posixpath.normpath(posixpath.join(directory, file))


def reproduce(run: Run, case: CaseResult) -> str:
    """The command that runs a case again. On GitHub it is given from the repository's root."""
    return f"{rerun_command(run)} {case_argument(case)}"


def reproduce_some(run: Run, cases: Sequence[CaseResult]) -> str:
    """The same for the first few of several."""
    names = [case.name for case in cases[:3]]
    return f"{rerun_command(run)} {'-- ' * any(name.startswith('-') for name in names)}{shlex.join(names)}"


def case_argument(case: CaseResult) -> str:
    return ("-- " if case.name.startswith("-") else "") + shlex.quote(case.name)


def rerun_command(run: Run) -> str:
    config, words = repository_path(run.conditions.directory, run.conditions.config), ["evalgate", "run"]
    if config not in ("evalgate.yaml", "evalgate.yml"):
        words += ["-c", config]
    if run.conditions.variant:
        words += ["--variant", run.conditions.variant]
    if run.selection.trials:
        words += ["--trials", str(run.selection.trials)]
    if run.policy.no_judge:
        words.append("--no-judge")
    return shlex.join(words)


def troubled(run: Run) -> list[CaseResult]:
    """The cases that a reader should see, those that block first. Unfinished ones have only one thing to say."""
    cases = [case for case in run.cases if (case.blocking and not case.unfinished) or case.error or findings(case)]
    return sorted(
        cases,
        key=lambda case: (
            not case.blocking,
            error_age(run, case) == "old",
            WORST_FIRST.index(case.status),
            _URGENCY.get(case.change, 2),
        ),
    )


def error_age(run: Run, case: CaseResult) -> Literal["new", "old"] | None:
    """Whether the baseline's run ended in an error for this case too. None if there is nothing to tell it from."""
    if not (case.error and run.baseline and (earlier := run.baseline.blocked.get("error"))):
        return None
    return "old" if (case.baseline_name or case.name) in earlier else "new"


def findings(case: CaseResult) -> list[CheckResult]:
    """The checks that missed or broke. Those that never got a reply say nothing beyond the case's own error."""
    found = []
    for check in case.checks:
        if check.status == "pass":
            continue
        if (
            check.missed
            or check.status == "unknown"
            or (check.status == "error" and not (case.error or case.unfinished))
        ):
            found.append(check)
    return found


def check_marks(check: CheckResult) -> list[str]:
    marks = ["gate"] if check.gate and not check.is_min_score else []
    return [*marks, "soft"] if check.soft else marks


def check_title(check: CheckResult) -> str:
    marks = check_marks(check)
    if check.status in ("error", "unknown"):
        marks.append(check.status)
    return check.title + (f" [{', '.join(marks)}]" if marks else "")


def case_notes(run: Run, case: CaseResult) -> list[str]:
    """How a case stands: its trials, its history, and why a miss of its does not block."""
    notes = [f"{case.passed} of {case.trials} trials passed"] if case.trials > 1 else []
    if case.change:
        branch = (run.baseline and run.baseline.branch) or "the baseline"
        change = f"already failing on {branch}" if case.change == "already_failing" else case.change
        notes.append(f"{change}: {case.comparison}")
    elif case.comparison:
        notes.append(case.comparison)
    if run.baseline and (age := error_age(run, case)):
        notes.append(f"an error {run.baseline.where} too" if age == "old" else "a new error")
    if case.reused:
        notes.append("the baseline's reply was reused")
    if case.quarantine:
        notes.append(f"quarantined until {case.quarantine.until}: {case.quarantine.reason}")
    elif not case.blocking and case.status == "pass" and findings(case):
        notes.append("only soft checks missed")
    elif not case.blocking and case.status == "fail":
        notes.append("left to `merge`" if run.selection.shard else "not blocking")
    return notes


def changes(run: Run) -> dict[str, list[str]]:
    """The names of the cases that stand differently than in the baseline, by what changed."""
    names: dict[str, list[str]] = {
        change: [] for change in ("regressed", "undecided", "fixed", "new", "already failing", "flaky")
    }
    for case in run.cases:
        if case.change:
            names[case.change.replace("_", " ")].append(case.name)
    return {change: found for change, found in names.items() if found}


def divergence(case: CaseResult) -> Divergence | None:
    """Where the case departs from the baseline. Without its transcripts, this compares the two last answers."""
    if case.divergence or not case.baseline or case.baseline.output in ("", case.output):
        return case.divergence
    return Divergence(before=case.baseline.output, now=case.output)


def divergence_lines(case: CaseResult, limit: int) -> list[str]:
    """What the baseline's agent did and what this one does, one above the other."""
    found = divergence(case)
    if found is None or (case.error and not found.now):  # the error says why there is nothing
        return []
    turn = f"turn {found.turn}, " if found.turn else ""
    sides = {"baseline said:": found.before, "now it says:  ": found.now}
    return [
        f"{turn}{label} " + shorten(text or "(nothing)", limit).replace("\n", "\n" + " " * len(f"{turn}{label} "))
        for label, text in sides.items()
    ]


def weakening_text(weakening: Weakening) -> str:
    values = [
        f"{word} {value}" for word, value in (("was", weakening.old), ("now", weakening.new)) if value is not None
    ]
    return "\n".join([weakening.message, *values])


def case_details(case: CaseResult) -> str:
    """All that went wrong in a case, as plain text."""
    parts = [case.error] if case.error else []
    parts += [f"{check.file}:{check.line}: {check_title(check)}\n{check.message}" for check in findings(case)]
    if lines := divergence_lines(case, 1000):
        parts.append("\n".join(lines))
    return "\n\n".join(parts)
