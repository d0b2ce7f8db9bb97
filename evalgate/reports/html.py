"""`report.html`: a whole run in one file that needs no network."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from evalgate.common.files import replacing
from evalgate.common.text import score_text
from evalgate.record.folder import RunFolder
from evalgate.record.reply import Json
from evalgate.record.run import CaseResult, Metric, Run
from evalgate.reports import wording
from evalgate.reports.page import page

# A browser has to hold the whole page. Passing trials have their own allowance, so that they never crowd out a miss.
PASSING_BYTES = 32 * 2**20
MISSING_BYTES = 128 * 2**20
CHUNK_BYTES = 2**20

_PASSED = re.compile(rb'\{"case":"(?:[^"\\]++|\\.)*+","trial":\d+,"status":"pass"')


def write_report(run: Run, folder: RunFolder) -> None:
    with replacing(folder.report_html) as file:
        file.writelines(render_report(run, folder))


def render_report(run: Run, folder: RunFolder, home: str | None = None) -> Iterator[bytes]:
    """`home` is the address of the dashboard that serves it."""
    data = {
        "home": home,
        "id": run.id,
        "suite": run.suite,
        "verdict": run.verdict,
        "headline": wording.headline(run),
        "tally": wording.tally(run),
        "started": run.started,
        "seconds": run.seconds,
        "conditions": run.conditions,
        "baseline": run.baseline,
        "agent_spend": wording.spend_text(spend) if (spend := run.agent_spend).calls else None,
        "judge_spend": wording.spend_text(spend) if (spend := run.judge_spend).calls else None,
        "reasons": run.reasons,
        "weakenings": run.weakenings,
        "notices": run.notices,
        "metrics": [_metric(name, metric) for name, metric in run.metrics.items()],
        "cases": (_case(run, case) for case in run.cases),
    }
    return page(["transcript", "overview", "report"], data, _chunks(_within_allowance(folder.trial_lines())))


def _metric(name: str, metric: Metric) -> Json:
    texts = {
        "score_text": score_text(metric.score, metric.threshold),
        "threshold_text": wording.threshold_text(metric),
        "baseline_text": score_text(metric.baseline, metric.threshold),
        "cases_text": wording.metric_cases(metric),
    }
    return {"name": name, **asdict(metric), **texts}


def _case(run: Run, case: CaseResult) -> Json:
    """What the list of cases needs. The checks that passed are read from the case's trials."""
    optional = {
        "blocking": case.blocking,
        "change": case.change,
        "notes": wording.case_notes(run, case),
        "tags": case.tags,
        "description": case.description,
        "unfinished": case.unfinished,
        "error": case.error,
        "output": case.output,
        "before": case.baseline and case.baseline.output,
        "misses": list(wording.findings(case)),
    }
    return {
        "name": case.name,
        "status": case.status,
        "trials": case.trials,
        "passed": case.passed,
        "finished": case.trials - case.unfinished + len(case.reruns),
        "file": case.file,
        "line": case.line,
        "reproduce": wording.reproduce(run, case),
        **{key: value for key, value in optional.items() if value},
    }


def _within_allowance(lines: Iterable[bytes]) -> Iterator[bytes]:
    left = {True: PASSING_BYTES, False: MISSING_BYTES}
    for line in lines:
        passed = _PASSED.match(line) is not None
        if len(line) <= left[passed]:
            left[passed] -= len(line)
            yield line


def _chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Whole lines, with a newline before the first as well, so that the page can search for the start of a line."""
    chunk = bytearray(b"\n")
    for line in lines:
        chunk += line
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            del chunk[1:]
    yield bytes(chunk)
