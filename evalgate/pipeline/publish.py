"""Decides a run and writes it out. `run.json` comes last, so that it is never green beside a missing report."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from evalgate.common.errors import Problem, RunError
from evalgate.common.files import display, replacing
from evalgate.common.signals import on_stop_signals
from evalgate.gate.verdict import decide
from evalgate.history.store import remember
from evalgate.pipeline.destinations import mark_latest
from evalgate.pipeline.options import Finished, Outputs
from evalgate.record.folder import RunFolder
from evalgate.record.run import Notice, Run
from evalgate.reports import html, junit, markdown, terminal, wording
from evalgate.reports.console import Console, print_json
from evalgate.reports.transcript import mark_divergences

PASSING_CASES = 500
TRIALS_OF_A_CASE = 8
MAX_BYTES = 32 * 2**20


def copy_baseline_trials(run: Run, sources: Sequence[RunFolder], folder: RunFolder) -> None:
    """Copy the baseline's trials for the reports: those of the cases that missed, then of some that passed."""
    matched = [(case.baseline_name, case.status == "pass") for case in run.cases if case.baseline_name]
    names = [name for name, passed in matched if not passed]
    if not run.policy.base:  # keep a base run small, since every pull request downloads it
        names += [name for name, passed in matched if passed][:PASSING_CASES]
    if names and not run.interrupted:
        with suppress(RunError, OSError), replacing(folder.baseline.trials_jsonl) as file:
            for line in _lines(names, sources):
                if file.tell() + len(line) > MAX_BYTES:
                    break
                file.write(line)


def _lines(names: Sequence[str], sources: Sequence[RunFolder]) -> Iterator[bytes]:
    return (
        line for name in names for source in sources for line in islice(source.trial_lines_of(name), TRIALS_OF_A_CASE)
    )


_CASE_FILES_WHEN_INTERRUPTED = 200  # there are only seconds left, and `trials.jsonl` has them all
_CASES_WITH_A_DIVERGENCE = 200


def publish(finished: Finished, outputs: Outputs) -> Finished:
    run = finished.run
    run.policy.report_only = outputs.report_only
    with on_stop_signals(lambda: None):  # the exit code must be that of the verdict that is stored
        store(finished, outputs.junit)
        terminal.print_report(run, display(finished.folder.path), Console(stderr=outputs.json))
        if outputs.json:
            print_json(finished.folder.run_json.read_bytes())
    return finished


def store(finished: Finished, junit_copy: Path | None = None) -> None:
    run, folder = finished.run, finished.folder
    run.seconds = run.seconds or round((datetime.now(UTC) - run.started).total_seconds(), 3)
    if finished.succeeds and (run.interrupted or any(case.unfinished for case in run.cases)):
        message = f"This run is not whole, so {display(finished.succeeds.path)} still holds the baseline."
        run.warnings.append(Notice(message=message))
        finished.succeeds = None
    with on_stop_signals(lambda: None):  # ignore signals, which could only lose the results now
        decide(run)
        if not (run.interrupted or run.faults or any(case.status == "error" for case in run.cases)):
            run.conditions.variables = {}
        if run.traffic:
            from evalgate.traffic.changes import beyond_renames, group_changes

            run.traffic.changes = group_changes(run.cases)
            run.tool_changes = beyond_renames(run.tool_changes, run.traffic.changes)
        mark_divergences(wording.troubled(run)[:_CASES_WITH_A_DIVERGENCE], folder)
        if faults := _write_reports(run, folder, junit_copy):
            run.faults += faults
            decide(run)
            _write_reports(run, folder, junit_copy)  # those that can be written must not stay green
        try:
            folder.write_run(run)
        except OSError as error:
            run.faults.append(_cannot_write(folder.run_json, error))
            decide(run)
            _write_reports(run, folder, junit_copy)
            raise RunError("\n".join(run.faults)) from None
        if finished.succeeds:
            finished.succeeds.take_over(folder)
            finished.folder, finished.succeeds = finished.succeeds, None
        _remember(run, finished.folder)


def turn_red(finished: Finished, fault: str, junit_copy: Path | None = None) -> None:
    """For a fault that comes after the run was stored."""
    finished.run.faults.append(fault)
    store(finished, junit_copy)
    terminal.print_problems([Problem(fault)], Console(stderr=True))


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(content)


def _write_reports(run: Run, folder: RunFolder, junit_copy: Path | None) -> list[str]:
    """Returns what could not be written."""
    xml = junit.render(run)
    summary = markdown.render(run, markdown.Links(), markdown.SUMMARY_BYTES)
    writers: dict[Path, Callable[[], None]] = {
        folder.junit_xml: lambda: write_file(folder.junit_xml, xml),
        folder.summary_md: lambda: write_file(folder.summary_md, summary.encode()),
        folder.report_html: lambda: html.write_report(run, folder),
        folder.cases_dir: lambda: _write_cases(run, folder),
    }
    if junit_copy:
        writers[junit_copy] = lambda: write_file(junit_copy, xml)
    faults = []
    for path, write in writers.items():
        try:
            write()
        except OSError as error:
            faults.append(_cannot_write(path, error))
            if path.is_file():
                path.unlink()
    return faults


def _cannot_write(path: Path, error: OSError) -> str:
    return f"cannot write {display(path)}: {error.strerror or error}"


def _write_cases(run: Run, folder: RunFolder) -> None:
    missed = (case for case in run.cases if case.status not in ("pass", "skipped") and case.unfinished < case.trials)
    for case in islice(missed, _CASE_FILES_WHEN_INTERRUPTED if run.interrupted else None):
        folder.write_case(case)


def _remember(run: Run, folder: RunFolder) -> None:
    """The history is an index of run folders and no part of the verdict, so trouble with it is only a warning."""
    try:
        if run.kind != "compare":
            mark_latest(run, folder)
        remember(run, folder)
    except (OSError, RunError) as error:
        Console(stderr=True).print(("warning: ", "warning"), f"this run was not added to the history: {error}")
