"""What `--resume` takes over from the run that it finishes, and when it refuses to."""

from dataclasses import replace

from evalgate.common.errors import UsageError
from evalgate.common.text import listing
from evalgate.record.run import Conditions, Notice, Run


def continue_from(stored: Run, run: Run, baseline: Run | None) -> None:
    """Take over a run's selection and rules, so that finishing it can never be a way round them."""
    if stored.kind not in ("run", "failed"):
        raise UsageError(f"run {stored.id} was made by `{stored.kind}`, and only `run` can be resumed")
    if what := _what_changed(stored.conditions, run.conditions):
        raise UsageError(f"{what} has changed since run {stored.id}, so its trials no longer count; run it afresh")
    if stored.baseline and (baseline is None or baseline.id != stored.baseline.id):
        raise UsageError(
            f"run {stored.id} was compared with the baseline {stored.baseline.id}; pass it with --baseline"
        )
    run.warnings.append(
        Notice(message=f"This resumes run {stored.id}: the trials that it finished were not run again.")
    )
    run.kind, run.selection, run.live = stored.kind, stored.selection, stored.live or run.live
    run.weakenings, run.base_means, run.lowered_cap = stored.weakenings, stored.base_means, stored.lowered_cap
    run.abandoned_spend = stored.abandoned_spend
    given, run.policy = run.policy, replace(stored.policy)
    run.policy.also_accept(given.accept, given.accept_only)


def _what_changed(before: Conditions, now: Conditions) -> str | None:
    if before.suite_digest != now.suite_digest:
        return "the config or a case"
    if before.commit != now.commit:
        return "the commit"
    if changed := [part for part, digest in before.watched.items() if now.watched.get(part) != digest]:
        return f"what `watch` covers ({listing(changed)})"
    if before.sources_digest is None:  # it is known only whether there were edits
        edited = before.edited or now.edited
    else:
        edited = before.sources_digest != now.sources_digest
    return "an uncommitted file of the project" if edited else None
