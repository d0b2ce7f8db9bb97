"""JUnit XML. It has a `failure` or an `error` exactly when the verdict is `fail` or `error`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from math import fsum
from typing import Literal, NamedTuple, Protocol

from evalgate.common.errors import Problem
from evalgate.common.text import printable, score_text, shorten
from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import CheckResult
from evalgate.reports import standing, wording

_Ending = Literal["failure", "error", "skipped"]
_OF_A_THRESHOLD: dict[str, _Ending] = {"fail": "failure", "error": "error", "skipped": "skipped"}


class _Finding(NamedTuple):
    ending: _Ending
    text: str  # its first line is the message
    kind: str | None = None


class _Test(NamedTuple):
    xml: str
    ending: _Ending | None  # None if it passed
    seconds: float


class _Place(Protocol):
    @property
    def file(self) -> str | None: ...

    @property
    def line(self) -> int | None: ...


def render(run: Run) -> bytes:
    tests = [*(_case(run, case) for case in run.cases), *_thresholds(run), *_other_reasons(run)]
    tests = tests or [_test(f"{run.suite}.gate", "nothing to run", None, _Finding("skipped", "this shard has no case"))]
    lines = [standing.certainty(run), standing.usage_line(run), *(notice.message for notice in run.notices)]
    notices = "\n".join(filter(None, lines))
    properties = f'<property name="verdict" value="{run.verdict}" /><property name="run" value="{_escaped(run.id)}" />'
    output = f"<system-out>{_escaped(notices)}</system-out>" if notices else ""
    return _document(run.suite, tests, f"<properties>{properties}</properties>{output}")


def render_problems(problems: Sequence[Problem]) -> bytes:
    """A run that never started must not leave an empty report, which would look green."""
    tests = [
        _test("evalgate", f"problem {number}", problem.where, _Finding("error", str(problem)))
        for number, problem in enumerate(problems, start=1)
    ]
    return _document("evalgate", tests)


def _document(name: str, tests: Sequence[_Test], about: str = "") -> bytes:
    """Written as text, because building a tree first is slow for a large run."""
    endings, seconds = Counter([test.ending for test in tests]), fsum([test.seconds for test in tests])
    totals = (
        f'disabled="0" errors="{endings["error"]}" failures="{endings["failure"]}" '
        f'tests="{len(tests)}" time="{seconds:f}"'
    )
    opening = f'<testsuites {totals}><testsuite {totals} name="{_escaped(name)}" skipped="{endings["skipped"]}">'
    return "".join([opening, about, *[test.xml for test in tests], "</testsuite></testsuites>"]).encode()


def _test(group: str, name: str, place: _Place | None, finding: _Finding | None, seconds: float = 0) -> _Test:
    opening = f'<testcase name="{_escaped(name)}" time="{seconds:f}" classname="{_escaped(group)}"'
    if place and place.file:
        opening += f' file="{_escaped(place.file)}"' + (f' line="{place.line}"' if place.line else "")
    if not finding:
        return _Test(f"{opening} />", None, seconds)
    ending, body = finding.ending, printable(finding.text) or finding.ending
    message = shorten(body.partition("\n")[0], 300) or ending
    kind = finding.kind if finding.kind and ending != "skipped" else ending
    inside = f'<{ending} type="{kind}" message="{_escaped(message)}">{_escaped(body)}</{ending}>'
    return _Test(f"{opening}>{inside}</testcase>", ending, seconds)


def _escaped(text: str) -> str:
    return escape(printable(text))


def _case(run: Run, case: CaseResult) -> _Test:
    first = next(iter(wording.findings(case)), None)
    finding = None
    if case.blocking or first or case.status != "pass":
        ending: _Ending = "error" if case.status in ("error", "unknown") else "failure" if case.blocking else "skipped"
        summary = " · ".join([_in_one_line(run, case, first), *wording.case_notes(run, case)])
        paragraphs = [summary, wording.case_details(case), wording.reproduce(run, case)]
        finding = _Finding(ending, "\n\n".join(filter(None, paragraphs)), case.change)
    return _test(run.suite, case.name, first or case, finding, case.seconds or 0)


def _in_one_line(run: Run, case: CaseResult, first: CheckResult | None) -> str:
    if case.error:
        return case.error.partition("\n")[0]
    if first:
        return f"{wording.check_title(first)}: {first.message}".replace("\n", "; ")
    if case.unfinished:
        return "the run stopped before this case finished"
    if case.status == "skipped":
        return "its checks were left out by --no-judge"
    return next((reason.message for reason in run.reasons if case.name in reason.cases), case.status)


def _thresholds(run: Run) -> Iterator[_Test]:
    for name, threshold in run.policy.thresholds.items():
        metric = run.metrics[name]
        score = score_text(metric.score, metric.threshold)
        text = f"{name} scored {score}; its threshold is {wording.threshold_text(metric)}"
        text += f" ({cases})" if (cases := wording.metric_cases(metric)) else ""
        ending = _OF_A_THRESHOLD.get(metric.status)
        yield _test(f"{run.suite}.thresholds", name, threshold, ending and _Finding(ending, text, "threshold"))


def _other_reasons(run: Run) -> Iterator[_Test]:
    """Those that no case and no threshold stands for."""
    for number, reason in enumerate(run.reasons, start=1):
        if reason.cases or reason.kind == "threshold":
            continue
        paragraphs = [reason.message]
        if reason.kind == "weakening":
            paragraphs += [f"{each.file}:{each.line}: {wording.weakening_text(each)}" for each in run.weakenings]
        ending: _Ending = "error" if reason.kind in ("error", "unknown") else "failure"
        finding = _Finding(ending, "\n\n".join(paragraphs), reason.kind)
        yield _test(f"{run.suite}.gate", f"{reason.kind} {number}", reason, finding)
