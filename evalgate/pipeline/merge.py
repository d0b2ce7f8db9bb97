"""`evalgate merge`: one verdict from a run's shards."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

from evalgate.common.errors import RunError
from evalgate.common.text import listing
from evalgate.pipeline.conditions import new_id
from evalgate.pipeline.destinations import begin, folder_for, refuse_to_overwrite
from evalgate.pipeline.options import Finished, Outputs
from evalgate.pipeline.publish import copy_baseline_trials, publish
from evalgate.record.folder import RunFolder
from evalgate.record.run import Acceptable, Notice, Policy, Run, Shard
from evalgate.record.traffic import RunTraffic
from evalgate.record.trial import Role, Spend
from evalgate.suite.rules import enter_unoffered
from evalgate.trials.imports import united
from evalgate.trials.watch import is_named_in_watch

_MUST_AGREE: dict[str, Callable[[Run], object]] = {
    "suite": lambda run: run.suite,
    "commit": lambda run: run.conditions.commit,
    "config or cases": lambda run: run.conditions.suite_digest,
    "uncommitted files": lambda run: run.conditions.sources_digest,
    "number of shards": lambda run: _shard(run).total,
    "selection": lambda run: (run.kind, run.conditions.variant, replace(run.selection, shard=None)),
    "flags": lambda run: (_rules(run.policy), run.baseline is None),
}


def merge_runs(
    folders: Sequence[RunFolder],
    outputs: Outputs,
    *,
    accept: bool = False,
    accept_only: Sequence[Acceptable] = (),
    notices: Sequence[Notice] = (),
) -> Finished:
    refuse_to_overwrite(folders, outputs)
    shards, faults = [], []
    for folder in folders:
        try:
            shards.append((folder.read_run(), folder))
        except RunError as error:
            faults.append(str(error))
    if not shards:
        raise RunError("\n".join(["there is no shard to merge", *faults]))
    run, used = combine([shard for shard, _ in shards])
    run.faults += faults
    run.warnings += [notice for notice in notices if notice not in run.warnings]
    run.policy.also_accept(accept, accept_only)
    folder = folder_for(run, outputs.out)
    sources = [source for shard, source in shards if id(shard) in map(id, used)]
    begin(run, folder, chain.from_iterable(source.trials() for source in sources), sources=sources)
    copy_baseline_trials(run, [source.baseline for source in sources], folder)
    folder.carried.write_trials([trial for source in sources for trial in source.carried.readable_trials()])
    return publish(Finished(run, folder), outputs)


def combine(shards: Sequence[Run]) -> tuple[Run, list[Run]]:
    """The shards as one run that is yet to be decided, and the shards that went into it."""
    first = min(shards, key=lambda shard: _shard(shard).index)
    by_index = {_shard(shard).index: shard for shard in reversed(shards) if not _disagreement(shard, first)}
    used = [by_index[index] for index in sorted(by_index)]
    cases = sorted((case for shard in used for case in shard.cases), key=lambda case: case.position)
    ran = {case.name for case in cases}
    models = {model for shard in used for model in (shard.conditions.agent_model or "").split(", ") if model}
    # If anything that is watched differed, no one digest stands for these replies, and no later run may reuse them.
    unlike = _unlike_parts(used)
    imported = united(shard.conditions.imported for shard in used if shard.cases)
    conditions = replace(first.conditions, watched={} if unlike else first.conditions.watched, imported=imported)
    started = datetime.now(UTC)
    run = replace(
        first,
        id=new_id(started),
        started=started,
        seconds=max(shard.seconds for shard in used),
        conditions=replace(conditions, agent_model=", ".join(sorted(models)[:5]) or None),
        selection=replace(first.selection, shard=None),
        policy=_accepting_what_all_do(first.policy, [shard.policy for shard in used]),
        traffic=_traffic([shard.traffic for shard in used if shard.traffic]),
        interrupted=False,
        abandoned_spend=_total([shard.abandoned_spend for shard in used]),
        own_spend=None if all(shard.own_spend is None for shard in used) else _total([shard.paid for shard in used]),
        step=None,
        faults=list(_faults(shards, first)),
        unchecked=list({repr(each): each for shard in used for each in shard.unchecked}.values()),
        warnings=list({repr(each): each for shard in used for each in shard.warnings}.values()),
        weakenings=max((shard.weakenings for shard in used), key=len),
        base_means=next((shard.base_means for shard in used if shard.base_means), None),
        idle_passes=[name for shard in used for name in shard.idle_passes],
        cases=cases,
        unselected={name: past for name, past in first.unselected.items() if name not in ran},
    )
    _report_unlike_parts(unlike, run)
    if run.traffic and not run.faults:  # a missing shard may have offered the tool
        unoffered = [each for shard in used if shard.traffic for each in shard.traffic.unoffered]
        enter_unoffered(run, unoffered, run.traffic.offered or ())
    return run, used


def _unlike_parts(shards: Sequence[Run]) -> list[str]:
    """What `watch` covers and the shards differ in."""
    digests = [shard.conditions.watched for shard in shards]
    return [part for part in dict.fromkeys(chain(*digests)) if len({each.get(part) for each in digests}) > 1]


def _report_unlike_parts(parts: Sequence[str], run: Run) -> None:
    """Only what the user named is refused. A job may well have its own build, `.env`, port or platform."""
    if named := list(filter(is_named_in_watch, parts)):
        run.faults.append(
            f"The shards differ in {listing(named)}, which `watch` names, so they did not run one agent. "
            "Run them alike, or take out of `watch` what each job sets or writes for itself."
        )
    elif parts:
        message = f"The shards differ in {listing(parts)}. If that changes the agent's replies, run them alike."
        run.warnings.append(Notice(message=message, level="warning"))


def _traffic(shards: Sequence[RunTraffic]) -> RunTraffic | None:
    variables = sorted({name for shard in shards for name in shard.key_variables})
    lists = [shard.offered for shard in shards if shard.offered is not None]
    seen = {tool for shard in shards for tool in shard.offered or () if tool not in shard.assumed}
    dropped = {tool for shard in shards for tool in shard.dropped} - seen
    assumed = set(chain(*lists)) - seen - dropped
    oldest = min(shards, key=lambda shard: shard.recorded, default=None)
    return oldest and replace(
        oldest,
        key_variables=variables,
        offered=sorted(seen | assumed) if lists else None,
        assumed=sorted(assumed),
        dropped=sorted(dropped),
        unoffered=[],
    )


def _total(spends: Sequence[dict[Role, Spend]]) -> dict[Role, Spend]:
    return {role: Spend.total([each[role] for each in spends if role in each]) for role in chain(*spends)}


def _rules(policy: Policy) -> Policy:
    """What shards must agree on. The places in the config depend on where each was run."""
    return replace(policy, accept=False, accept_only=[], report_only=False, thresholds={}, limits={})


def _accepting_what_all_do(first: Policy, policies: Sequence[Policy]) -> Policy:
    everything = all(policy.accept for policy in policies)
    named = sorted({kind for policy in policies for kind in policy.accept_only})
    kinds = [kind for kind in named if all(policy.accepts(kind) for policy in policies)]
    return replace(first, accept=everything, accept_only=kinds)


def _shard(run: Run) -> Shard:
    return run.selection.shard or Shard(index=1, total=1)


def _disagreement(shard: Run, first: Run) -> str | None:
    return next((what for what, read in _MUST_AGREE.items() if read(shard) != read(first)), None)


def _faults(shards: Sequence[Run], first: Run) -> Iterator[str]:
    total = _shard(first).total
    given = Counter(_shard(shard).index for shard in shards)
    if len(given) < total:
        missing = listing([str(index) for index in range(1, min(total, 1000) + 1) if index not in given])
        yield f"Of {total} shards, these are missing: {missing}. Rerun their jobs, and merge again."
    for index, times in given.items():
        if times > 1:
            yield f"Shard {index} of {total} was given {times} times; give each shard once."
    for shard in shards:
        index = _shard(shard).index
        if what := _disagreement(shard, first):
            yield f"Shard {index} ({shard.id}) and shard {_shard(first).index} differ in their {what}; run them alike."
        if shard.interrupted:
            yield f"Shard {index} was interrupted."
        yield from (f"Shard {index}: {fault}" for fault in shard.faults)
