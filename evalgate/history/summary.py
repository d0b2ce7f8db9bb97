"""A run as the history keeps it, and as `history --json` and the API give it."""

import json
from collections import Counter
from dataclasses import asdict
from datetime import UTC
from math import fsum
from pathlib import PurePosixPath

from evalgate.common.text import shorten
from evalgate.record.reply import Json
from evalgate.record.run import Run
from evalgate.record.trial import WORST_FIRST, Spend

REASONS_KEPT = 10
MESSAGE_CHARS = 300

# What an entry lacks if an earlier release wrote it.
_DEFAULTS: Json = {"cost_usd": None, "tokens": None, "spend": {}, "saved_usd": None, "excused": False}
_DEFAULTS |= {"interrupted": False, "accepted": False, "selection": None}
_DEFAULT_CONDITIONS = dict.fromkeys(("subject", "author", "repository", "previous", "merged_into", "sources_digest"))
_DEFAULT_CONDITIONS |= {"config": None}


def summarise(run: Run) -> Json:
    conditions, selection = run.conditions, run.selection
    statuses = Counter(case.status for case in run.cases)
    spends = run.paid
    total = Spend.total(list(spends.values()))
    return {
        "id": run.id,
        "suite": run.suite,
        "kind": "shard" if selection.shard else run.kind,
        "verdict": run.verdict,
        "started": run.started.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z"),
        "seconds": run.seconds,
        "cost_usd": total.cost_usd,
        "tokens": total.tokens,
        "spend": {role: asdict(spend) for role, spend in spends.items() if spend.calls},
        "saved_usd": _saved_usd(run),
        "base": run.policy.base,
        "subset": bool(selection.names or selection.tags or selection.skip_tags),
        "selection": {key: sorted(getattr(selection, key)) for key in ("names", "tags", "skip_tags")},
        "excused": _excuses_its_own_branch(run),
        "edited": conditions.edited,
        "interrupted": run.interrupted,
        "accepted": run.policy.accept or bool(run.policy.accept_only),
        "no_judge": run.policy.no_judge,
        "conditions": {
            "commit": conditions.head or conditions.commit,  # a test merge is in nobody's clone
            "previous": None if conditions.head else conditions.previous,  # an ancestor of that commit
            "merged_into": conditions.previous if conditions.head else None,  # for the test merge
            "subject": conditions.subject,
            "author": conditions.author,
            "repository": conditions.repository,
            "branch": conditions.branch,
            "pull_request": conditions.pull_request,
            "agent": conditions.agent,
            "agent_model": conditions.agent_model,
            "judge_model": conditions.judge_model,
            "config": _config(run),
            "config_digest": conditions.config_digest,
            "suite_digest": conditions.suite_digest,
            "sources_digest": conditions.sources_digest,
        },
        "counts": {status: statuses[status] for status in WORST_FIRST},
        "metrics": {
            name: {"score": metric.score, "threshold": metric.threshold, "status": metric.status}
            for name, metric in run.metrics.items()
        },
        "reasons": [
            {"kind": reason.kind, "message": shorten(reason.message, MESSAGE_CHARS)}
            for reason in run.reasons[:REASONS_KEPT]
        ],
    }


def _config(run: Run) -> str | None:
    """Its path, unless that would name a place on this machine."""
    path = PurePosixPath(run.conditions.directory, run.conditions.config)
    return None if path.is_absolute() else str(path)


def _saved_usd(run: Run) -> float | None:
    """What the replayed calls would have cost, as far as that is known. None if the run could replay nothing."""
    if not run.traffic or run.traffic.mode != "replay" or run.own_spend is not None:
        return None
    return fsum(case.traffic.saved_usd or 0 for case in run.cases if case.traffic)


def parse_summary(text: str) -> Json:
    summary = json.loads(text)
    for fields, defaults in ((summary, _DEFAULTS), (summary["conditions"], _DEFAULT_CONDITIONS)):
        fields |= {key: value for key, value in defaults.items() if key not in fields}
    return summary


def is_whole(summary: Json) -> bool:
    """Whether the run put every case to every check, so that its verdict is the suite's."""
    return not (summary["subset"] or summary["no_judge"] or summary["excused"])


def covers(summary: Json, other: Json) -> bool:
    """Whether the run asked for all that the other did."""
    return is_whole(summary) or all(
        summary[key] == other[key] for key in ("subset", "selection", "no_judge", "excused")
    )


def _excuses_its_own_branch(run: Run) -> bool:
    """It was judged as a change to its own branch, so the cases that were failing there did not count against it."""
    is_a_change = run.blocks_on_regression and not run.policy.base
    on_its_branch = run.baseline is not None and run.baseline.branch == run.conditions.branch
    return is_a_change and on_its_branch and any(case.change == "already_failing" for case in run.cases)
