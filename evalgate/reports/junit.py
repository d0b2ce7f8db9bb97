"""JUnit XML. It has a `failure` or an `error` exactly when the verdict is `fail` or `error`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import fsum
from typing import Literal, NamedTuple, Protocol
from xml.etree.ElementTree import Element, SubElement, tostring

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


class _Place(Protocol):
    @property
    def file(self) -> str | None: ...

    @property
    def line(self) -> int | None: ...


def render(run: Run) -> bytes:
    tests = [*(_case(run, case) for case in run.cases), *_thresholds(run), *_other_reasons(run)]
    tests = tests or [_test(f"{run.suite}.gate", "nothing to run", None, _Finding("skipped", "this shard has no case"))]
    lines = [standing.certainty(run), standing.usage_line(run), *(notice.message for notice in run.notices)]
    return _document(
        run.suite, tests, {"verdict": run.verdict, "run": printable(run.id)}, "\n".join(filter(None, lines))
    )


def render_problems(problems: Sequence[Problem]) -> bytes:
    """A run that never started must not leave an empty report, which would look green."""
    tests = [
        _test("evalgate", f"problem {number}", problem.where, _Finding("error", str(problem)))
        for number, problem in enumerate(problems, start=1)
    ]
    return _document("evalgate", tests)


def _document(
    name: str, tests: Sequence[Element], properties: Mapping[str, str] | None = None, output: str = ""
) -> bytes:
    ends = Counter([end.tag for test in tests for end in test])
    seconds = fsum([float(test.attrib["time"]) for test in tests])
    totals = {
        "disabled": "0",
        "errors": str(ends["error"]),
        "failures": str(ends["failure"]),
        "tests": str(len(tests)),
        "time": f"{seconds:f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, name=printable(name), skipped=str(ends["skipped"]))
    if properties:
        listed = SubElement(suite, "properties")
        listed.extend([Element("property", name=key, value=value) for key, value in properties.items()])
    if output:
        SubElement(suite, "system-out").text = printable(output)
    suite.extend(tests)
    return tostring(root, encoding="unicode").encode()


def _test(group: str, name: str, place: _Place | None, finding: _Finding | None, seconds: float = 0) -> Element:
    test = Element("testcase", {"name": printable(name), "time": f"{seconds:f}", "classname": printable(group)})
    if place and place.file:
        test.set("file", printable(place.file))
        if place.line:
            test.set("line", str(place.line))
    if finding:
        body = printable(finding.text) or finding.ending
        message = shorten(body.partition("\n")[0], 300) or finding.ending
        kind = finding.kind if finding.kind and finding.ending != "skipped" else finding.ending
        SubElement(test, finding.ending, type=kind, message=message).text = body
    return test


def _case(run: Run, case: CaseResult) -> Element:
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


def _thresholds(run: Run) -> Iterator[Element]:
    for name, threshold in run.policy.thresholds.items():
        metric = run.metrics[name]
        score = score_text(metric.score, metric.threshold)
        text = f"{name} scored {score}; its threshold is {wording.threshold_text(metric)}"
        text += f" ({cases})" if (cases := wording.metric_cases(metric)) else ""
        ending = _OF_A_THRESHOLD.get(metric.status)
        yield _test(f"{run.suite}.thresholds", name, threshold, ending and _Finding(ending, text, "threshold"))


def _other_reasons(run: Run) -> Iterator[Element]:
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
