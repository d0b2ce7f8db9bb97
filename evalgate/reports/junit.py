"""JUnit XML. It has a `failure` or an `error` exactly when the verdict is `fail` or `error`."""

from collections.abc import Iterator, Sequence
from typing import Literal

from junit_xml import TestCase, TestSuite, to_xml_report_string

from evalgate.errors import Problem
from evalgate.record import CaseResult, Run
from evalgate.reports import wording
from evalgate.text import printable, score_text, shorten

Element = Literal["failure", "error", "skipped"]


def render(run: Run) -> bytes:
    tests = [_case(run, case) for case in run.cases] + list(_thresholds(run)) + list(_other_reasons(run))
    notices = "\n".join(notice.message for notice in run.notices)
    properties = {"verdict": run.verdict, "run": run.id}
    if not tests:
        tests = [_test("nothing to run", f"{run.suite}.gate", None, None, "skipped", "this shard has no case")]
    return _document(TestSuite(printable(run.suite), tests, properties=properties, stdout=printable(notices) or None))


def render_problems(problems: Sequence[Problem]) -> bytes:
    """A run that never started must not leave an empty report, which would look green."""
    tests = [
        _test(
            f"problem {number}",
            "evalgate",
            where and where.file,
            where and where.line,
            "error",
            str(Problem(message, where)),
        )
        for number, (message, where) in enumerate(problems, start=1)
    ]
    return _document(TestSuite("evalgate", tests))


def _document(suite: TestSuite) -> bytes:
    xml: str = to_xml_report_string([suite], prettyprint=False, encoding="utf-8")
    return xml.encode()


def _test(
    name: str,
    group: str,
    file: str | None,
    line: int | None,
    element: Element | None = None,
    text: str = "",
    *,
    kind: str | None = None,
    seconds: float | None = None,
) -> TestCase:
    # junit-xml leaves out a time of 0, and writes a passing test for an empty message.
    test = TestCase(printable(name), printable(group), seconds or 1e-9, file=file and printable(file), line=line)
    if element:
        body = printable(text) or element
        message = shorten(body.partition("\n")[0], 300) or element
        if element == "skipped":
            test.add_skipped_info(message, body)
        else:
            (test.add_error_info if element == "error" else test.add_failure_info)(message, body, kind or element)
    return test


def _case(run: Run, case: CaseResult) -> TestCase:
    element: Element | None = None
    found = list(wording.findings(case))
    if case.status in ("error", "unknown"):
        element = "error"
    elif case.blocking:
        element = "failure"
    elif found or case.status == "skipped":
        element = "skipped"
    text = ""
    if element:
        first = f"{wording.check_title(found[0])}: {found[0].message}".replace("\n", "; ") if found else ""
        summary = [
            (case.error or "").partition("\n")[0] or first or _why_else(run, case),
            *wording.case_notes(run, case),
        ]
        text = "\n\n".join(
            filter(None, [" · ".join(summary), wording.case_details(case), wording.reproduce(run, case)])
        )
    file, line = (found[0].file, found[0].line) if found else (case.file, case.line)
    return _test(case.name, run.suite, file, line, element, text, kind=case.change, seconds=case.seconds)


def _why_else(run: Run, case: CaseResult) -> str:
    if case.unfinished:
        return "the run stopped before this case finished"
    if case.status == "skipped":
        return "its checks were left out by --no-judge"
    return next((reason.message for reason in run.reasons if case.name in reason.cases), case.status)


def _thresholds(run: Run) -> Iterator[TestCase]:
    elements: dict[str, Element] = {"fail": "failure", "error": "error", "skipped": "skipped"}
    for name, threshold in run.policy.thresholds.items():
        metric = run.metrics[name]
        score = score_text(metric.score, metric.threshold)
        text = f"{name} scored {score}; its threshold is {wording.threshold_text(metric)}"
        text += f" ({cases})" if (cases := wording.metric_cases(metric)) else ""
        element = elements.get(metric.status)
        yield _test(name, f"{run.suite}.thresholds", threshold.file, threshold.line, element, text, kind="threshold")


def _other_reasons(run: Run) -> Iterator[TestCase]:
    """Those that no case and no threshold stands for."""
    for number, reason in enumerate(run.reasons, start=1):
        if not reason.cases and reason.kind != "threshold":
            text = reason.message
            if reason.kind == "weakening":
                text += "".join(
                    f"\n\n{each.file}:{each.line}: {wording.weakening_text(each)}" for each in run.weakenings
                )
            element: Element = "error" if reason.kind in ("error", "unknown") else "failure"
            yield _test(
                f"{reason.kind} {number}",
                f"{run.suite}.gate",
                reason.file,
                reason.line,
                element,
                text,
                kind=reason.kind,
            )
