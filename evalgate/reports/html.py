"""`report.html`: a whole run in one file that needs no network."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from pydantic import TypeAdapter

from evalgate.common.files import replacing
from evalgate.common.text import score_text
from evalgate.record.folder import RunFolder
from evalgate.record.reply import Json
from evalgate.record.run import CaseResult, Metric, Notice, Run
from evalgate.record.shared_diffs import positions_of, referring
from evalgate.record.traffic import RequestChange
from evalgate.reports import conduct, standing, traffic, wording
from evalgate.reports.page import page
from evalgate.reports.transcript import TrialTranscript, baseline_trials, check_view, transcribe

# A browser has to hold the whole page. Passing trials have their own allowance, so that they never crowd out a miss.
PASSING_TRIALS, PASSING_BYTES = 1000, 32 * 2**20
MISSING_BYTES = 128 * 2**20
CHUNK_BYTES = 2**20


class Home(NamedTuple):
    """The page that leads to a report."""

    href: str
    label: str


def write_report(run: Run, folder: RunFolder) -> None:
    home = Home("../comparison.html", f"{run.suite}: comparison") if run.kind == "compare" else None
    with replacing(folder.report_html) as file:
        file.writelines(render_report(run, folder, home))


def render_report(run: Run, folder: RunFolder, home: Home | None) -> Iterator[bytes]:
    gates, command = run.kind != "compare", wording.rerun_command(run)
    data = {
        "home": home and home._asdict(),
        "id": run.id,
        "suite": run.suite,
        "verdict": run.verdict if gates or run.verdict == "error" else "notice",
        "headline": wording.headline(run)
        if gates
        else f"{run.suite} under the variant {run.conditions.variant or run.conditions.agent}",
        "tally": wording.tally(run) + ("" if gates else ". A comparison never gates."),
        "started": run.started,
        "code": _code(run),
        "baseline": run.baseline and dict.fromkeys(_code(run)) | _baseline_code(run),
        "facts": _facts(run),
        "reasons": [reason for reason in run.reasons if gates or reason.kind in ("error", "unknown", "gate")],
        "weakenings": run.weakenings,
        "notices": [*(Notice(message=note) for note in traffic.traffic_notes(run)), *run.notices],
        "certainty": standing.certainty(run),
        "changes": list(wording.changes(run).items()),
        "request_changes": [_request_change(run, change) for change in traffic.changes(run)],
        "tool_changes": [
            {
                "message": conduct.sentence(run, each),
                "cases": each.cases,
                "link": conduct.anchor(each),
                "is_write": each.blocks,
            }
            for each in run.tool_changes
        ],
        "metrics": [_metric(name, metric) for name, metric in run.metrics.items()],
        "usage": [row._asdict() for row in standing.usage_rows(run)],
        "cases": (_case(run, case, command, gates=gates) for case in run.cases),
    }
    return page("report", data, _chunks(_trial_lines(run, folder)))


def _code(run: Run) -> Json:
    conditions = run.conditions
    fields = ("edited", "subject", "author", "repository", "branch", "pull_request")
    return {"commit": conditions.head or conditions.commit, **{name: getattr(conditions, name) for name in fields}}


def _baseline_code(run: Run) -> Json:
    assert run.baseline
    known = {"commit": run.baseline.commit, "branch": run.baseline.branch, "repository": run.conditions.repository}
    return known | {"edited": False}


def _facts(run: Run) -> list[tuple[str, str]]:
    conditions = run.conditions
    spends = {"Agent spend": run.agent_spend, "Judge spend": run.judge_spend, "Played user spend": run.user_spend}
    facts = {
        "Agent": conditions.agent,
        "Model": conditions.agent_model,
        "Judge": conditions.judge_model,
        **{label: wording.spend_text(spend) for label, spend in spends.items() if spend.calls},
        "Took": f"{run.seconds:.1f} s",
    }
    return [(label, text) for label, text in facts.items() if text]


def _request_change(run: Run, change: RequestChange) -> Json:
    note = traffic.varying_note(run, change)
    return {"summary": change.summary, "diff": change.difference.diff, "note": note, "cases": change.cases}


def _metric(name: str, metric: Metric) -> Json:
    texts = {
        "score_text": score_text(metric.score, metric.threshold),
        "threshold_text": wording.threshold_text(metric),
        "baseline_text": score_text(metric.baseline, metric.threshold),
        "cases_text": wording.metric_cases(metric),
    }
    figures = {"score": metric.score, "threshold": metric.threshold, "baseline": metric.baseline}
    return {"name": name, "status": metric.status, **figures, **texts}


def _case(run: Run, case: CaseResult, command: str, *, gates: bool) -> Json:
    """What the list of cases needs. The checks that passed are read from the case's trials."""
    row: dict[str, Json] = {
        "name": case.name,
        "status": case.status,
        "trials": case.trials,
        "passed": case.passed,
        "finished": case.trials - case.unfinished + len(case.reruns),
        "file": case.file,
        "line": case.line,
        "reproduce": f"{command} {wording.case_argument(case)}",
    }
    optional = {
        "blocking": case.blocking and gates,
        "change": case.change and case.change.replace("_", " "),
        "notes": wording.case_notes(run, case) if gates else None,
        "tags": case.tags,
        "description": case.description,
        "unfinished": case.unfinished,
        "error": case.error,
        "error_age": gates and (age := wording.error_age(run, case)) and f"{age} error",
        "divergence": wording.divergence(case),
    }
    if misses := wording.findings(case):
        row["misses"] = [check_view(check) for check in misses]
        row["missed_metrics"] = list(dict.fromkeys(check.metric for check in misses))
    return row | {key: value for key, value in optional.items() if value} if any(optional.values()) else row


@cache
def _transcripts() -> TypeAdapter[TrialTranscript]:
    return TypeAdapter(TrialTranscript)


def _trial_lines(run: Run, folder: RunFolder) -> Iterator[bytes]:
    """`[the case's position, the transcript]` for each trial that fits its allowance."""
    positions = {case.name: position for position, case in enumerate(run.cases)}
    left = {True: PASSING_BYTES, False: MISSING_BYTES}
    linked = {(change.cases[0], change.trial) for change in run.tool_changes}
    shared = positions_of(traffic.changes(run))
    for trial in folder.readable_trials(PASSING_TRIALS, linked):
        if (position := positions.get(trial.case)) is None:
            continue
        transcript = transcribe(trial, baseline_trials(run.cases[position], folder))
        transcript.request_changes = referring(transcript.request_changes, shared)
        line = b"[%d,%b]\n" % (position, _transcripts().dump_json(transcript, exclude_defaults=True))
        if len(line) <= left[passed := trial.status == "pass" and (trial.case, trial.trial) not in linked]:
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
