"""Whether a metric's scores fell across the suite, in trials that still pass."""

from collections.abc import Iterator, Sequence
from math import fsum

from evalgate.common.text import listing
from evalgate.record.run import Reason
from evalgate.regression.evidence import ENOUGH, MATERIAL, Evidence
from evalgate.regression.noise import Readings, mean, odds_across_cases, odds_beyond_noise, pair, telling_cases
from evalgate.regression.odds import DOUBTFUL, Sign


def falls_in_scores(cases: Sequence[Evidence], where: str) -> Iterator[tuple[str, Sign]]:
    fresh = [each for each in cases if not each.is_repeat]
    for metric in sorted({metric for each in fresh for metric in each.case.scores}):
        graded = {each.case.name: (each.case, scores) for each in fresh if (scores := _graded(each, metric))}
        if len(graded) < 2:  # one case's fall is a break
            continue
        paired = [pair(scores) for _, scores in graded.values()]
        gap = fsum(each.before - each.now - MATERIAL for each in paired)
        if (odds := odds_beyond_noise(gap, paired, baseline_weight=1)) < DOUBTFUL:
            continue
        names = [
            each.case for each in sorted(paired, key=lambda each: each.now - each.before) if each.now < each.before
        ]
        before, now = mean([each.before for each in paired]), mean([each.now for each in paired])
        message = f"In trials that pass, `{metric}` fell from {before:.2f} {where} to {now:.2f}: {listing(names)}."
        first = graded[names[0]][0]
        reason = Reason(kind="regression", message=message, cases=names, file=first.file, line=first.line)
        yield metric, Sign(reason, odds, telling_cases(odds, paired, agreement=odds_across_cases(paired)))


def _graded(evidence: Evidence, metric: str) -> Readings | None:
    """The scores of a case's passing trials, unless they are all full. Its misses are weighed as misses."""
    now = _of_passes(evidence.case.scores.get(metric, [1.0] * len(evidence.whole.now)), evidence.whole.now)
    before = _of_passes(evidence.scores_before(metric), evidence.whole.before)
    is_graded = now and len(before) >= ENOUGH and min(*before, *now) < 1
    return Readings(evidence.case.name, before, now) if is_graded else None


def _of_passes(scores: Sequence[float], outcomes: str) -> list[float]:
    return [score for score, outcome in zip(reversed(scores), reversed(outcomes), strict=False) if outcome == "1"]
