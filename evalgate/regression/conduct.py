"""What a whole run says of the agent's tools: its changes, the new writes among them, and the next histories."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from evalgate.checks.tools import NoExtraCalls
from evalgate.record.run import CaseResult, Run
from evalgate.regression.odds import Sign
from evalgate.regression.tool_use import Use, changed_uses, compared_uses, describe, following, tracks_of
from evalgate.regression.writes import NewWrites, comparison, is_watched


def assess_calls(run: Run, *, adds_trials: bool = True) -> list[Sign]:
    """Set `run.tool_changes`, and add the tools to the cases' histories, which must be there by now."""
    writes = NewWrites.of(run)
    new_writes = [*writes.broke, *writes.spread]
    known = {(use.case.name, use.tool) for use in new_writes}
    uses = (use for use in compared_uses(run.cases) if not (use.is_marked or use.is_of_successes))
    changes = list(changed_uses([use for use in uses if (use.case.name, use.tool) not in known]))
    groups: dict[tuple[bool, str], list[Use]] = defaultdict(list)
    for is_new, found in [(True, new_writes), *changes]:
        for use in found:
            groups[is_new, use.tool].append(use)
    written = {use.tool for use in new_writes}
    run.tool_changes = [
        describe(found, is_new=is_new, blocks=is_new and tool in written) for (is_new, tool), found in groups.items()
    ]
    _hand_on(run, writes, [use for _, found in changes for use in found], adds_trials=adds_trials)
    if not run.baseline:
        return []
    told = {use.case.name for use in new_writes if use.case.change == "regressed" and _made_an_extra_call(use.case)}
    for use in new_writes:
        if use.case.change != "regressed":
            use.case.change, use.case.comparison = "regressed", comparison(use, run.baseline.where)
    return list(writes.signs(run, run.baseline.where, told))


def _made_an_extra_call(case: CaseResult) -> bool:
    return any(check.missed and check.check == NoExtraCalls.key for check in case.checks)


def _hand_on(run: Run, writes: NewWrites, changed: Sequence[Use], *, adds_trials: bool) -> None:
    """A tool that changed restarts in every case, so that no later run is blamed for it.

    But where it is a watched write, a doubt restarts nothing, and a break restarts only once it is accepted.
    """
    spread, tools = {use.tool for use in writes.spread}, {use.tool for use in changed}
    ended = _by_case(use for use in changed if "0" not in use.track.now)
    unsettled = _by_case([*writes.broke, *writes.unmended])
    for case in run.cases:
        if not (case.history and (case.calls or (case.baseline and case.baseline.tools))):
            continue
        marked = _marked(case)
        unwatched = (tool for tool in (*tools, *(use.tool for use in marked)) if not is_watched(run, case, tool))
        restarted, held = {*spread, *ended.get(case.name, ()), *unwatched}, unsettled.get(case.name, {})
        if held and (run.policy.accepts("regression") or (run.policy.base and case.awaits_a_base_run)):
            restarted, held = restarted | held.keys(), {}
        held = held | {use.tool: use for use in marked if not use.track.now}  # this run tells nothing of them
        added = case.trials if adds_trials and case.origin == "live" else 0
        history = case.history = replace(case.history) if case.history is case.baseline else case.history
        history.tools = following(case, added=added, restarted=restarted, held=held)
        if marked or held:
            others = {*history.broken_checks} - {use.mark for use in marked}
            history.broken_checks = sorted(others | {use.mark for use in held.values()})


def _by_case(uses: Iterable[Use]) -> dict[str, dict[str, Use]]:
    found: dict[str, dict[str, Use]] = defaultdict(dict)
    for use in uses:
        found[use.case.name][use.tool] = use
    return found


def _marked(case: CaseResult) -> list[Use]:
    if not (case.baseline and case.baseline.broken_checks):
        return []
    return [use for tool, track in tracks_of(case).items() if (use := Use(case, tool, track)).is_marked]
