"""JUnit XML. It has a `failure` or an `error` exactly when the verdict is `fail` or `error`."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

from junit_xml import TestCase, TestSuite, to_xml_report_string

from evalgate.common.errors import Problem
from evalgate.common.text import opening_line, printable, score_text, shorten
from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import CheckResult
from evalgate.reports import standing, wording

_Ending = Literal["failure", "error", "skipped"]
_OF_A_THRESHOLD: dict[str, _Ending] = {"fail": "failure", "error": "error", "skipped": "skipped"}
_SHORTEST_TIME = 0.0001  # junit-xml leaves out a time of 0, and writes a smaller sum with an exponent


class _Finding(NamedTuple):
    ending: _Ending
    text: str  # its first line is the message
    kind: str | None = None


class _Place(Protocol):
    @property
    def file(self) -> str | None: ...

    @property
    def line(self) -> int | None: ...


def render(run: Run) -> bytes:
    tests = [*(_case(run, case) for case in run.cases), *_thresholds(run), *_other_reasons(run)]
    tests = tests or [_test(f"{run.suite}.gate", "nothing to run", None, _Finding("skipped", "this shard has no case"))]
    lines = [standing.certainty(run), standing.usage_line(run), *(notice.message for notice in run.notices)]
    notices = printable("\n".join(filter(None, lines)))
    properties = {"verdict": run.verdict, "run": printable(run.id)}
    return _document(TestSuite(printable(run.suite), tests, properties=properties, stdout=notices))


def render_problems(problems: Sequence[Problem]) -> bytes:
    """A run that never started must not leave an empty report, which would look green."""
    tests = [
        _test("evalgate", f"problem {number}", problem.where, _Finding("error", str(problem)))
        for number, problem in enumerate(problems, start=1)
    ]
    return _document(TestSuite("evalgate", tests))


def _document(suite: TestSuite) -> bytes:
    xml: str = to_xml_report_string([suite], prettyprint=False, encoding="utf-8")  # indenting would parse it all again
    return xml.encode()


def _test(group: str, name: str, place: _Place | None, finding: _Finding | None, seconds: float = 0) -> TestCase:
    test = TestCase(printable(name), printable(group), max(seconds, _SHORTEST_TIME))
    if place and place.file:
        test.file, test.line = printable(place.file), place.line
    if finding:
        body = printable(finding.text) or finding.ending  # junit-xml passes a test whose failure has no text
        message = shorten(opening_line(body), 300) or finding.ending
        if finding.ending == "skipped":
            test.add_skipped_info(message, body)
        else:
            add = test.add_error_info if finding.ending == "error" else test.add_failure_info
            add(message, body, finding.kind)
    return test


def _case(run: Run, case: CaseResult) -> TestCase:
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
        return opening_line(case.error)
    if first:
        return f"{wording.check_title(first)}: {first.message}".replace("\n", "; ")
    if case.unfinished:
        return "the run stopped before this case finished"
    if case.status == "skipped":
        return "its checks were left out by --no-judge"
    return next((reason.message for reason in run.reasons if case.name in reason.cases), case.status)


def _thresholds(run: Run) -> Iterator[TestCase]:
    for name, threshold in run.policy.thresholds.items():
        metric = run.metrics[name]
        score = score_text(metric.score, metric.threshold)
        text = f"{name} scored {score}; its threshold is {wording.threshold_text(metric)}"
        text += f" ({cases})" if (cases := wording.metric_cases(metric)) else ""
        ending = _OF_A_THRESHOLD.get(metric.status)
        yield _test(f"{run.suite}.thresholds", name, threshold, ending and _Finding(ending, text, "threshold"))


def _other_reasons(run: Run) -> Iterator[TestCase]:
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
