"""A base run carries over the baseline's recording of each case that it did not run, or that did worse this time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from evalgate.pipeline.prepare import Prepared
from evalgate.record.folder import RunFolder
from evalgate.record.run import Fingerprint
from evalgate.record.stored_trials import StoredTrials, badness
from evalgate.record.trial import Trial
from evalgate.suite.selection import select
from evalgate.traffic.differences import Side, steadied
from evalgate.traffic.recording import Damaged, Recording, RecordingWriter
from evalgate.traffic.run_recorder import IMPORT, RunRecorder
from evalgate.traffic.tape import Tape
from evalgate.traffic.volatile import Volatile
from evalgate.trials.reuse import why_not_replayed


def carry_recordings(prepared: Prepared, folder: RunFolder, recorder: RunRecorder) -> None:
    run, baseline = prepared.run, prepared.options.baseline
    if not (run.policy.base and baseline and run.traffic and run.traffic.mode == "replay") or run.interrupted:
        return
    earlier = recorder.baseline
    if earlier is None or why_not_replayed(baseline.run, run):
        return
    folder = RunFolder(folder.path)  # it remembers where each trial stands, which masking may yet change
    own, writer = None, RecordingWriter(folder.recording)
    with suppress(Damaged, OSError):
        own = Recording(folder.recording)
    if (importing := earlier.tape(*IMPORT)) and not (own and own.tape(*IMPORT)):
        writer.add(earlier.whole(importing))

    volatile = Volatile(prepared.suite.config.volatile)
    names = {case.name: case.baseline_name for case in run.cases} | dict(_left_out(prepared))
    fingerprints = {case.name: case.fingerprint for case in run.cases}
    planned = {case.name: case.trials or prepared.suite.config.trials for case in prepared.suite.cases}
    stored, carried = StoredTrials(baseline, names, planned), []
    for name in names:
        trials = [trial for trial in folder.trials_of(name) if trial.status in ("pass", "fail")]
        if sum(trial.status == "pass" for trial in trials) >= planned[name]:
            continue
        sides = [_side(own, tape) for trial in trials if own and (tape := own.tape(name, trial.trial))]
        now = Fingerprint.parse(fingerprints.get(name) or run.unselected[name].fingerprint)
        for number, trial in enumerate(_better(list(stored.best(name).values()), trials, planned[name]), start=1):
            provenance, tape = stored.provenance(trial), earlier.tape(trial.case, trial.trial)
            if not (tape and now.continues(Fingerprint.parse(provenance.fingerprint))):
                continue
            if all(_still_holds(*steadied(_side(earlier, tape), side, volatile)) for side in sides):
                provenance = replace(provenance, contested=provenance.contested or bool(trials))
                carried.append(replace(trial, case=name, trial=-number, carried=provenance))  # a number of no trial's
                writer.add(replace(earlier.whole(tape), case=name, trial=-number))
    folder.carried.write_trials(carried)


def _left_out(prepared: Prepared) -> Iterator[tuple[str, str]]:
    """The cases that no shard runs, with their names in the baseline. The first shard looks after them."""
    run = prepared.run
    if not run.selection.shard or run.selection.shard.index == 1:
        selected = {case.name for case in select(prepared.suite.cases, run.selection)}
        yield from (names for names in prepared.former_names.items() if names[0] not in selected)


def _better(earlier: Sequence[Trial], own: Sequence[Trial], planned: int) -> list[Trial]:
    best = sorted([*own, *earlier], key=badness)[:planned]
    return [trial for trial in best if trial.status in ("pass", "fail") and any(trial is each for each in earlier)]


def _still_holds(then: Side, now: Side) -> bool:
    """Whether the agent still starts with that request, and its tools still give those results."""
    results = {(each.tool, each.args): each.result for each in then.tape.outcomes}
    asked = {request.digest for request in then.requests}
    return all(request.digest in asked for request in now.requests[:1]) and all(
        results.get((each.tool, each.args), each.result) == each.result for each in now.tape.outcomes
    )


def _side(recording: Recording, tape: Tape) -> Side:
    return Side(tape, partial(recording.part, tape))
