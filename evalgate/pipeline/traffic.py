"""Decides whether a run's model calls are compared with the baseline's, and whether they are replayed."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from evalgate.common.errors import RunError
from evalgate.gate.verdict import decide
from evalgate.pipeline.prepare import Prepared, prepare
from evalgate.record.folder import RunFolder
from evalgate.record.run import Notice, Run
from evalgate.record.stored_run import StoredRun
from evalgate.record.traffic import RunTraffic
from evalgate.reports.wording import dollars
from evalgate.traffic.credentials import key_variables, placeholders
from evalgate.traffic.recording import Damaged, Recorder, Recording
from evalgate.traffic.switchboard import Switchboard
from evalgate.trial.baseline_trials import BaselineTrials
from evalgate.trial.services import masker_for
from evalgate.trial.tapping import BaselineTraffic, Tapping

MAX_AGE = timedelta(days=14)


def start_tapping(prepared: Prepared, folder: RunFolder, environ: Mapping[str, str]) -> Tapping:
    run, options, config = prepared.run, prepared.options, prepared.suite.config
    replaying, baseline = config.traffic == "replay", options.baseline
    before = baseline.run.traffic if baseline else None
    recording, flaw = _open_recording(baseline)
    by_choice = "--base runs are live" if run.policy.base else "this run is --live" if run.live else None
    why_live = by_choice or flaw or (_why_not_replayable(baseline.run, run) if baseline else None)
    if replaying and baseline and why_live and not by_choice:
        run.warnings.append(Notice(message=f"This run is live, since {why_live}.", level="warning"))
    replays = replaying and not why_live

    missing_keys = placeholders(before.key_variables, environ, config.root) if replaying and before else {}
    resumed = options.resume.read_run().traffic if options.resume else None
    run.traffic = RunTraffic(
        mode="replay" if replaying else "observe",
        recorded=min([run.started, *(each.recorded for each in (before if replays else None, resumed) if each)]),
        key_variables=sorted({*key_variables(environ), *missing_keys, *(resumed.key_variables if resumed else ())}),
    )
    recorded = None
    if baseline and recording:
        trials = BaselineTrials(baseline, [plan.result for plan in prepared.plans])
        recorded = BaselineTraffic(recording=recording, trials=trials, replays=replays)
    rewrites = any(case.tool_results for case in prepared.cases.values())
    masker = masker_for(config, environ)
    return Tapping(
        record=run.traffic,
        environ=environ,
        switchboard=Switchboard(masker, holds=replays or rewrites or bool(missing_keys or config.max_cost_usd)),
        recorder=Recorder(folder.recording),
        masker=masker,
        prices=config.prices,
        tool_error=config.agent.tool_error,
        baseline=recorded,
        why_live=why_live,
        placeholders=missing_keys,
    )


def start_again_live(stranded: Prepared, environ: Mapping[str, str]) -> Prepared | None:
    """Restart the whole run live, since restarting only the trials that diverged would hide most breaks.

    None if the first start has decided the verdict already.
    """
    run, options = stranded.run, stranded.options
    decide(run)
    if run.interrupted or run.faults or any(reason.kind in ("gate", "check") for reason in run.reasons):
        return None
    message = (
        "This run started again, live, since a provider would not go on from a replayed response. "
        f"Its cost includes the {dollars(run.known_cost_usd)} that it had spent by then."
    )
    live = prepare(replace(options, live=True, notices=[*options.notices, Notice(message=message)]), environ)
    live.run.id, live.run.started = run.id, run.started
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


def _why_not_replayable(baseline: Run, run: Run) -> str | None:
    if (before := baseline.traffic) is None or before.mode != "replay":
        return "the baseline was made without `traffic: replay`"
    if baseline.uncleared:  # or its misses would be excused as old ones
        return "the baseline was not cleared against its own baseline"
    if (age := run.started - before.recorded) > MAX_AGE:
        return f"the baseline's recording is {age.days} days old, and one is replayed for {MAX_AGE.days}"
    return None
