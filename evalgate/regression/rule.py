"""The regression rule: what a whole run made worse than its baseline, and what each case's history becomes."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from evalgate.common.text import count, listing
from evalgate.record.run import Notice, Reason, Run
from evalgate.regression import histories
from evalgate.regression.conduct import assess_calls
from evalgate.regression.declines import declines
from evalgate.regression.evidence import CONFIRM, ENOUGH, KEPT, Evidence, Track
from evalgate.regression.falls import PassRate, find_falls, suspects, worst_track
from evalgate.regression.noise import mean
from evalgate.regression.odds import BLOCKING, DOUBTFUL, Sign, rounded
from evalgate.regression.retried import rise_in_retries
from evalgate.regression.scores import falls_in_scores
from evalgate.regression.writes import NewWrites


def assess(run: Run, cases: Sequence[Evidence]) -> list[Sign]:
    """Compare a run with its baseline, and set each case's `change`, `comparison` and `history`."""
    compared = [each for each in cases if each.comparable]
    falls, signs = find_falls(compared), list[Sign]()
    if run.policy.base:
        declined = {name: track for name, track in declines(compared) if name not in falls.broke}
        falls.broke |= declined
        _settle_histories(run, cases, falls.broke, declined)
    else:
        for each in cases:
            each.case.history = histories.continued(each)
    if not run.baseline:
        return assess_calls(run)

    where = run.baseline.where
    regressed = falls.slid | falls.broke
    doubtful = [each for each in suspects(compared) if each.case.name not in regressed and not each.whole.is_bought_out]
    _describe(cases, regressed, doubtful, where)
    new_writes = assess_calls(run)
    overall = falls.rates[0]
    run.odds_of_a_slide = (
        rounded(overall.slide.odds_of_a_fifth) if overall.tracks and not (regressed or new_writes) else None
    )

    broken = [each for each in compared if each.case.name in falls.broke]
    for awaits in (False, True):  # apart, since an acceptance may cover only the latter
        if broke := [each for each in broken if each.case.awaits_a_base_run == awaits]:
            reason, odds = _reason(f"{count(len(broke), 'case')} regressed", broke), falls.odds_of_break
            signs.append(Sign(reason, odds or BLOCKING, [], is_weighed=odds is not None))
    if doubtful:
        signs.append(Sign(_unsettled(doubtful), DOUBTFUL, [], is_weighed=False))
    may_have_slid = falls.worst_rate.slide.odds >= DOUBTFUL and falls.worst_rate.worse()
    if falls.slid or (may_have_slid and not regressed and not doubtful):
        signs.append(_slide(compared, falls.worst_rate, where))
    signs += (
        sign for _, sign in falls_in_scores([each for each in compared if each.case.name not in regressed], where)
    )
    if sign := rise_in_retries(cases, where):
        signs.append(sign)
        if sign.blocks and run.policy.base:
            histories.restart_retries(cases)
    signs += (Sign(reason, BLOCKING, [], is_weighed=False) for reason in _unmended(cases) if run.policy.base)
    return [sign for sign in (*signs, *new_writes) if sign.odds >= DOUBTFUL]


def notices_of_history(run: Run, cases: Sequence[Evidence]) -> list[Notice]:
    if not run.baseline:
        return []
    return _unchecked(run, cases) if run.policy.base else _too_short(cases, run.baseline.where)


def _describe(cases: Sequence[Evidence], regressed: dict[str, Track], doubtful: Sequence[Evidence], where: str) -> None:
    for each in cases:
        track = regressed.get(each.case.name)
        each.case.change, each.case.comparison = "regressed" if track else each.change, each.comparison(where, track)
    for each in doubtful:
        each.case.change, each.case.comparison = "undecided", each.comparison(where, worst_track(each))


def metrics_that_slid(run: Run, compared: Sequence[Evidence]) -> set[str]:
    """Those whose histories a run of the base branch restarts. An acceptance says that a doubtful slide is real."""
    bar = DOUBTFUL if run.policy.accepts("regression") else BLOCKING
    falls = find_falls(compared, bar)
    unbroken = [each for each in compared if each.case.name not in falls.broke]
    is_real = falls.slid and (len(falls.slid) > 1 or falls.worst_rate.slide.odds >= BLOCKING)  # one case may just flake
    slid = {metric for each in unbroken for metric in each.metrics_with_a_miss()} if is_real else set()
    return slid | {metric for metric, sign in falls_in_scores(unbroken, "") if sign.odds >= bar}


def _settle_histories(
    run: Run, cases: Sequence[Evidence], broke: Mapping[str, Track], declined: Container[str]
) -> None:
    """Update the histories after a run of the base branch, dropping outcomes that the branch has moved away from."""
    slid = metrics_that_slid(run, [each for each in cases if each.comparable])
    for each in cases:
        case, fallen = each.case, _fallen(each, broke.get(each.case.name))
        accepted = run.policy.accepts("regression") or case.awaits_a_base_run
        accepted |= case.name in declined and not each.was_broken  # red once, as it may never have passed half the time
        at_least = trials_to_tell_luck(run, each)
        case.history = histories.settled(each, fallen=fallen, slid=slid, accepted=accepted, at_least=at_least)
        is_unmeasured = not fallen and (case.status not in ("pass", "fail") or case.unfinished)
        if accepted and is_unmeasured and case.history and not each.was_broken:  # an older break is not this change's
            case.history = replace(case.history, accepted=True)  # or an outage would use the acceptance up
    if slid:
        run.unselected = {name: histories.forgotten(past) for name, past in run.unselected.items()}
    for name, past in run.unselected.items() if run.policy.accepts("regression") else ():
        if not (past.broken or past.broken_checks):  # nor may a run of some cases use it up
            run.unselected[name] = replace(past, accepted=True)


def trials_to_tell_luck(run: Run, evidence: Evidence) -> int:
    """How many trials of a base run show whether a miss that blocks by itself was bad luck: those up to a pass.

    A pull request that repeats the miss goes by the history, so they join it. A history with no pass in its last
    `CONFIRM` trials has told already.
    """
    may_be_repeated = run.conditions.watched or (run.traffic and run.traffic.mode == "replay")
    if not may_be_repeated or evidence.case.quarantine:
        return 0
    needed = (
        track.now.find("1") + 1 or CONFIRM
        for check, track in evidence.by_demand()
        if check.gate or (run.policy.block_on == "miss" and check.metric not in run.policy.thresholds)
        if track and (len(track.before) < CONFIRM or evidence.passes_at_times(track))
    )
    return max(needed, default=0)


def adopt(run: Run) -> bool:
    """Fit a change's accepted run to be the baseline once it is merged, by restarting the histories that it broke.

    False if it found more than breaks: a slide restarts many histories, which only a base run refills.
    """
    cases = [Evidence.of(case) for case in run.cases]
    broke = find_falls([each for each in cases if each.comparable]).broke
    signs = assess(run, cases)
    known = {*broke, *(use.case.name for use in NewWrites.of(run).broke)}
    if any(not (sign.blocks and known >= {*sign.reason.cases}) for sign in signs):
        return False
    for case in run.cases:  # only a base run adds to a history; the usage is inherited from this run's own trials
        case.history = case.baseline and replace(case.baseline, accepted=False, usage={})
    for each in (each for each in cases if each.case.name in broke):
        proven = (demands[key] for demands in each.checks.values() for key in each.case.proven if key in demands)
        fallen = [each.whole, *proven, *_fallen(each, broke[each.case.name])]
        each.case.history = histories.settled(each, fallen=fallen, slid=(), accepted=True)
    assess_calls(run, adds_trials=False)
    return True


def _fallen(evidence: Evidence, worst: Track | None) -> list[Track]:
    """The track that shows a break, and those that broke with it."""
    return [worst, *evidence.suspects] if worst else []


def _slide(cases: Sequence[Evidence], rate: PassRate, where: str) -> Sign:
    """Describe a slide. The figures come from the planned trials, or from all trials if only those show the fall."""
    tracks = [(track, len(each.case.outcomes)) for each in cases if (track := rate.tracks.get(each.case.name))]
    before = mean([_share(track.before) for track, _ in tracks])
    now = mean([_share(track.now[:planned]) for track, planned in tracks])
    now = now if now < before else mean([_share(track.now) for track, _ in tracks])
    metric = f" of `{rate.metric}`" if rate.metric else ""
    opening = f"The pass rate{metric} fell from {before:.1%} {where} to {now:.1%}"
    if now >= before:
        opening = f"The most reliable cases{metric} pass less often than {where}"
    opening += ", more than chance explains" if rate.slide.odds >= BLOCKING else ""
    worse = rate.worse()
    return Sign(_reason(opening, [each for each in cases if each.case.name in worse]), rate.slide.odds, [])


def _share(outcomes: str) -> float:
    return outcomes.count("1") / len(outcomes)


def _unsettled(doubtful: Sequence[Evidence]) -> Reason:
    if not any(each.case.reruns or len(each.whole.now) >= CONFIRM for each in doubtful):
        why = "Without reruns there is too little"
    elif all(len(each.whole.now) < CONFIRM for each in doubtful):
        why = "There were too few trials"
    else:
        why = "The history is too " + ("short" if any(len(each.whole.before) < KEPT for each in doubtful) else "noisy")
    return _reason(f"{why} to tell whether {count(len(doubtful), 'case')} regressed", doubtful)


def _unmended(cases: Sequence[Evidence]) -> list[Reason]:
    still = [each for each in cases if each.still_broken and each.whole.now and not each.case.quarantine]
    return [_reason(f"{count(len(still), 'case')} regressed earlier and did not recover", still)] if still else []


def _reason(opening: str, cases: Sequence[Evidence]) -> Reason:
    first = cases[0].case
    message = f"{opening}: {listing([f'{each.case.name} ({each.case.comparison})' for each in cases], 3)}."
    names = [each.case.name for each in cases]
    return Reason(kind="regression", message=message, cases=names, file=first.file, line=first.line)


def _too_short(cases: Sequence[Evidence], where: str) -> list[Notice]:
    short = sum(len(each.whole.before) < ENOUGH for each in cases)
    if 2 * short <= len(cases):
        return []
    message = (
        f"The history is too short to tell most regressions from noise: for {short:,} of {count(len(cases), 'case')} "
        f"there are fewer than {ENOUGH} trials {where}. Each run with --base adds to it."
    )
    return [Notice(message=message)]


def _unchecked(run: Run, cases: Sequence[Evidence]) -> list[Notice]:
    names = [each.case.name for each in cases if each.was_broken and not each.whole.now]
    names += sorted(name for name, past in run.unselected.items() if past.broken or past.broken_checks)
    message = f"This run did not measure {count(len(names), 'case')} that regressed earlier: {listing(names)}."
    return [Notice(message=message, level="warning")] if names else []
