"""How often a case misses by chance."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import groupby

from evalgate.common.text import count
from evalgate.history.queries import Entry
from evalgate.record.reply import Json

BREAKAGE_TRIALS = 3
_SAME_CODE = ("commit", "sources_digest", "suite_digest", "agent", "agent_model", "judge_model")


def flakiness(entries: Iterable[Entry]) -> Json:
    """Code that both passed and missed is flaky, so all its trials count. The entries come newest first.

    Code that only missed is left out as a breakage if that went on for long, still does, or was never committed.
    """
    by_code, edited = defaultdict[Hashable, str](str), set()
    for run, result in entries:
        code = _code_of(run.summary)
        by_code[code] += result.outcomes
        if run.summary["edited"]:
            edited.add(code)
    outcomes = (trials for code, trials in by_code.items() if trials and ("1" in trials or code not in edited))
    counted, is_broken = "", False
    for position, (has_pass, codes) in enumerate(groupby(outcomes, key=lambda trials: "1" in trials)):
        stretch = "".join(codes)
        if has_pass or (position > 0 and len(stretch) < BREAKAGE_TRIALS):
            counted += stretch
        elif position == 0:
            is_broken = len(stretch) >= BREAKAGE_TRIALS
    missed = counted.count("0")
    return {
        "flake_rate": missed / len(counted) if counted else None,
        "flaky_trials": missed,
        "trials": len(counted),
        "flaky": bool(missed) and not is_broken,  # it still is
    }


def _code_of(summary: Json) -> Hashable:
    """Equal for two runs only if they are known to have run the same code."""
    conditions = summary["conditions"]
    if not conditions["commit"] or (summary["edited"] and not conditions["sources_digest"]):
        return str(summary["id"])
    return (summary["edited"], conditions["merged_into"], *(conditions[key] for key in _SAME_CODE))


def flake_text(flakes: Json) -> str:
    if flakes["flake_rate"] is None:
        return "unknown: no trial outside a breakage"
    return f"{100 * flakes['flake_rate']:.3g}% ({flakes['flaky_trials']:,} of {count(flakes['trials'], 'trial')})"
