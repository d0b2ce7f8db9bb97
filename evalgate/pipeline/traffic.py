"""Decides whether a run's model calls are compared with the baseline's, and whether they are replayed."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import time

from evalgate.common.errors import RunError
from evalgate.common.files import MAX_FILE_BYTES
from evalgate.common.project import folders_up_to_the_top
from evalgate.gate.verdict import decide
from evalgate.pipeline.prepare import Prepared, prepare
from evalgate.pipeline.resuming import steering_files
from evalgate.providers.billing import CostGuard
from evalgate.record.folder import RunFolder, StoredRun
from evalgate.record.run import Notice
from evalgate.record.traffic import RunTraffic
from evalgate.reports.wording import dollars
from evalgate.traffic.recording import Damaged, Recording, RecordingWriter
from evalgate.traffic.router import CallRouter
from evalgate.traffic.run_recorder import RunRecorder
from evalgate.traffic.sent import empty_key_variables, in_env_files, key_variables, placeholders
from evalgate.traffic.services import Services
from evalgate.traffic.volatile import Volatile
from evalgate.trials.reuse import Replies, from_the_baseline, why_not_replayed


def start_recording(prepared: Prepared, folder: RunFolder, cap: CostGuard, environ: Mapping[str, str]) -> RunRecorder:
    run, options, config = prepared.run, prepared.options, prepared.suite.config
    replaying, baseline = config.traffic == "replay", options.baseline
    before = baseline.run.traffic if baseline else None
    recording, flaw = _open_recording(baseline)
    by_choice = "--base runs are live" if run.policy.base else "this run is --live" if run.live else None
    why_live = by_choice or flaw or (why_not_replayed(baseline.run, run) if baseline else None)
    if replaying and baseline and why_live and not by_choice:
        run.warnings.append(Notice(message=f"This run is live, since {why_live}.", level="warning"))
    replays = replaying and not why_live

    empty, missing_keys = empty_key_variables(environ), {}
    if replaying and before:
        # New code might skip a step for lack of a new key. A base run is what shows which keys main does without.
        withheld = [] if run.policy.base else [name for name in empty if name not in before.empty_variables]
        missing_keys = placeholders([*before.key_variables, *withheld], environ, config.root)
    resumed = options.resume.read_run().traffic if options.resume else None
    run.traffic = RunTraffic(
        mode="replay" if replaying else "observe",
        recorded=min([run.started, *(each.recorded for each in (before if replays else None, resumed) if each)]),
        key_variables=sorted({*key_variables(environ), *missing_keys, *(resumed.key_variables if resumed else ())}),
        empty_variables=[name for name in empty if name not in missing_keys],
    )
    replies = from_the_baseline(run, baseline, [plan.result for plan in prepared.plans]) if baseline else Replies()
    if replays and not prepared.replies.stored:
        prepared.replies = replies
    rewrites = any(case.tool_results for case in prepared.cases.values())
    holds = replays or rewrites or bool(missing_keys or config.max_cost_usd)
    loaded = in_env_files(environ, config.root)
    variables = {**dict(loaded), **{name: value for name, value in environ.items() if value}, **missing_keys}
    return RunRecorder(
        record=run.traffic,
        environ=environ,
        router=CallRouter(prepared.masker, holds=holds, services=config.services),
        writer=RecordingWriter(folder.recording),
        masker=prepared.masker,
        cap=cap,
        volatile=Volatile(config.volatile, partial(_typed_texts, config.root, time()), environ.values()),
        services=Services(config.services, variables, can_restart=not missing_keys),
        tool_error=config.agent.tool_error,
        baseline=recording,
        baseline_trials=replies.stored,
        why_live=why_live,
        placeholders=missing_keys,
        resumed=folder.recording if options.resume else None,
        records_every_trial=replaying and run.policy.base,
    )


def _typed_texts(root: Path, began: float) -> Iterator[str]:
    """The project's files, but for what the agent has written during this run."""
    top = folders_up_to_the_top(root.absolute())[-1]
    for file in steering_files(top):
        with suppress(OSError), file.open(errors="replace") as text:
            yield text.read(MAX_FILE_BYTES) if file.stat().st_mtime < began else ""


def start_again_live(first_start: Prepared, environ: Mapping[str, str]) -> Prepared | None:
    """Restart the whole run live, since restarting only the trials that diverged would hide most breaks.

    None if the first start has decided the verdict already.
    """
    run, options = first_start.run, first_start.options
    assert run.traffic
    decide(run)
    if run.interrupted or run.faults or any(reason.kind in ("gate", "check") for reason in run.reasons):
        return None
    cause = run.traffic.why_restarted or "a provider would not go on from a replayed response"
    message = (
        f"This run started again, live, since {cause}. "
        f"Its cost includes the {dollars(run.known_cost_usd)} that it had spent by then."
    )
    live = prepare(replace(options, live=True, notices=[*options.notices, Notice(message=message)]), environ)
    live.run.id, live.run.started, live.run.step = run.id, run.started, run.step
    live.run.abandoned_spend = {"agent": run.agent_spend, "judge": run.judge_spend, "user": run.user_spend}
    return replace(live, options=replace(live.options, resume=None))


def _open_recording(baseline: StoredRun | None) -> tuple[Recording | None, str | None]:
    """The recording, or why there is none."""
    if baseline is None:
        return None, "there is no baseline"
    if baseline.run.traffic is None:
        return None, "the baseline was made without `traffic`"
    try:
        recording = Recording(baseline.folder.recording)
        next(baseline.folder.trials())
        baseline.folder.trials_of("")  # reads them through, as a tape is of no use without its trial
    except (Damaged, RunError):
        return None, "the baseline's recording is damaged"
    except (OSError, StopIteration):
        return None, "the baseline's recording is missing"
    return recording, None
