"""GitHub's workflow commands: the verdict first, then each miss on its YAML line, within the platform's quota."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from evalgate.common.errors import Problem
from evalgate.common.text import count, opening_line, printable, shorten
from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import CheckResult
from evalgate.reports import standing, wording

_QUOTA = 9  # of the step's ten for each level; the runner needs one to say that the step failed
_MESSAGE_LIMIT = 2000  # the platform cuts at 4,096 UTF-16 units


class _Annotation(NamedTuple):
    level: str
    title: str
    message: str
    file: str | None = None
    line: int | None = None


def render(run: Run) -> list[str]:
    return _commands(_of_run(run), run.conditions.directory)


def render_problems(problems: Sequence[Problem], directory: str) -> list[str]:
    verdict = _Annotation("error", "evalgate: nothing was checked", f"{count(len(problems), 'problem')}: {problems[0]}")
    placed = (_Annotation("error", "evalgate", message, where.file, where.line) for message, where in problems if where)
    return _commands([verdict, *placed], directory)


def _of_run(run: Run) -> Iterator[_Annotation]:
    reasons = (opening_line(reason.message) for reason in run.reasons)
    summary = "\n".join(filter(None, [wording.tally(run), *reasons, standing.certainty(run), standing.usage_line(run)]))
    yield _Annotation("error" if run.reasons else "notice", f"evalgate: {wording.headline(run)}", summary)
    level = "error" if any(reason.kind == "weakening" for reason in run.reasons) else "warning"
    for each in run.weakenings:
        yield _Annotation(level, "This weakens the suite", wording.weakening_text(each), each.file, each.line)
    for notice in run.notices:
        yield _Annotation(notice.level, "evalgate", notice.message, notice.file, notice.line)
    by_case = [list(_of_case(run, case)) for case in wording.troubled(run)]
    yield from (each for found in by_case for each in found[:1])  # every case gets one before any gets a second
    yield from (each for found in by_case for each in found[1:])


def _of_case(run: Run, case: CaseResult) -> Iterator[_Annotation]:
    notes = wording.case_notes(run, case)
    notes += wording.divergence_lines(case, 150)

    def told(text: str) -> str:
        return "\n".join([shorten(text, _MESSAGE_LIMIT - 600), *notes, f"rerun: {wording.reproduce(run, case)}"])

    if case.error:
        yield _Annotation("error", f"{case.name}: error", told(case.error), case.file, case.line)
    for check in wording.findings(case):
        level = "error" if _blocks(run, case, check) else "warning"
        yield _Annotation(
            level, f"{case.name}: {wording.check_title(check)}", told(check.message), check.file, check.line
        )


def _blocks(run: Run, case: CaseResult, check: CheckResult) -> bool:
    if check.effect != "fail" or case.quarantine:
        return check.effect in ("error", "unknown")
    if check.gate or (case.blocking and case.change in ("regressed", "already_failing")):
        return True
    metric = run.metrics[check.metric]
    if metric.allowance:
        return case.blocking and metric.status == "fail"
    return metric.status == "fail" or metric.threshold is None


def _commands(annotations: Iterable[_Annotation], directory: str) -> list[str]:
    used: Counter[str] = Counter()
    commands = []
    for level, title, message, file, line in annotations:
        used[level] += 1
        if used[level] <= _QUOTA:
            place = {"file": wording.repository_path(directory, file), "line": str(line)} if file else {}
            properties = ",".join(f"{name}={_property(value)}" for name, value in {**place, "title": title}.items())
            commands.append(f"::{level} {properties}::{_data(shorten(printable(message), _MESSAGE_LIMIT))}")
    return commands


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\n", "%0A").replace("##[", "## [")


def _property(text: str) -> str:
    return _data(printable(text)).replace(":", "%3A").replace(",", "%2C")
