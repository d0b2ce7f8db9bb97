"""Building on an earlier run: which one was last, `--failed` and `--resume`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evalgate.common.errors import UsageError
from evalgate.common.files import STATE_DIR, display, replacing, state_dir
from evalgate.record.folder import RunFolder, file_name
from evalgate.record.run import Notice, Run
from evalgate.record.trial import Trial
from evalgate.sampling.schedule import Plan
from evalgate.sampling.tally import Sample
from evalgate.sampling.watch import Watch
from evalgate.suite.loader import Suite

_LATEST = "latest"


def mark_latest(run: Run, folder: RunFolder) -> None:
    """`--out` can put a run anywhere, so each suite has a file that names its last run's folder."""
    (pointers := state_dir() / _LATEST).mkdir(exist_ok=True)
    with replacing(pointers / file_name(run.suite)) as file:
        file.write(display(folder.path).encode(errors="surrogateescape"))


def latest(suite: str | None = None) -> RunFolder:
    pointers = list((STATE_DIR / _LATEST).glob(file_name(suite) if suite else "[!.]*"))
    if not pointers:
        raise UsageError("no run has been made in this folder yet; start with `evalgate run`")
    newest = max(pointers, key=lambda pointer: pointer.stat().st_mtime_ns)
    return RunFolder(Path(newest.read_bytes().decode(errors="surrogateescape")))


def select_misses(run: Run, suite: Suite) -> None:
    last = latest(run.suite).read_run()
    if not last.cases:
        raise UsageError(f"the last run never finished; `evalgate run --resume {last.id}` completes it")
    missed = {case.name for case in last.cases if case.blocking or case.status not in ("pass", "skipped")}
    if not (names := [case.name for case in suite.cases if case.name in missed]):
        raise UsageError(f"nothing is selected: no case missed in the last run ({last.id})")
    run.kind, run.selection = "failed", replace(run.selection, names=names)


def continue_from(stored: Run, run: Run, *, has_baseline: bool) -> None:
    """Take over a run's selection and rules, so that finishing it can never be a way round them."""
    if stored.kind not in ("run", "failed"):
        raise UsageError(f"run {stored.id} was made by `{stored.kind}`, and only `run` can be resumed")
    before, now = stored.conditions, run.conditions
    if (before.suite_digest, before.commit) != (now.suite_digest, now.commit):
        what = "commit" if before.suite_digest == now.suite_digest else "config or a case"
        raise UsageError(f"the {what} has changed since run {stored.id}, so its trials no longer count; run it afresh")
    if stored.baseline and not has_baseline:
        raise UsageError(
            f"run {stored.id} was compared with the baseline {stored.baseline.id}; pass it with --baseline"
        )
    run.warnings.append(
        Notice(message=f"This resumes run {stored.id}: the trials that it finished were not run again.")
    )
    run.kind, run.selection, run.weakenings = stored.kind, stored.selection, stored.weakenings
    run.policy = replace(stored.policy, accept=stored.policy.accept or run.policy.accept)


def reusable_trials(source: RunFolder, plans: Sequence[Plan], watch: Watch) -> Iterator[Trial]:
    """The stored trials that need not run again. Each is booked to its plan as it passes by."""
    by_name = {plan.result.name: plan for plan in plans}
    for trial in source.trials():
        if trial.status != "error" and (plan := by_name.get(trial.case)):
            plan.samples.append(Sample.of(trial))
            watch.see(trial)
            yield trial
