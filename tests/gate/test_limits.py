"""`limits`, and errors that retries absorb."""

import random

import pytest

from evalgate.record.limits import Limit
from support.chain import Reply, bought, kinds, messages, play

NAMES = [f"case_{number}" for number in range(20)]


def agent(names=NAMES, **usage):
    """Each value is a number, or a function of the case's position that is called for each trial."""

    def reply(position):
        return Reply({"right": 1}, **{key: each(position) if callable(each) else each for key, each in usage.items()})

    return {name: [reply(position) for _ in range(30)] for position, name in enumerate(names)}


def limits(**given):
    def limit(value):
        relative = isinstance(value, str)
        return Limit(value=float(value[:-1]) / 100 if relative else value, relative=relative, file="f", line=5)

    return {measure: limit(value) for measure, value in given.items()}


def main(scripts, trials=3):
    return play(scripts, trials=trials, base=True)


def test_the_figures_stand_beside_the_baselines_without_any_limit():
    run = play(agent(tokens=1000, cost_usd=0.02, seconds=lambda n: n + 1), main(agent(tokens=100, seconds=2)))
    figures = {measure: (each.now, each.baseline) for measure, each in run.usage.items()}
    assert figures == {"cost_usd": (0.02, None), "tokens": (1000, 100), "p50_seconds": (10, 2), "p95_seconds": (19, 2)}
    assert (run.verdict, bought(run)) == ("pass", {})


@pytest.mark.parametrize(
    ("measure", "usage"), [("tokens", "tokens"), ("cost_usd", "cost_usd"), ("p50_seconds", "seconds")]
)
def test_a_cap_needs_no_baseline_and_cannot_be_accepted(measure, usage):
    assert not play(agent(**{usage: 10}), limits=limits(**{measure: 10})).reasons
    run = play(agent(**{usage: 11}), limits=limits(**{measure: 10}), accept=True)
    assert (kinds(run), run.reasons[0].line, run.usage[measure].status) == (["limit"], 5, "fail")


@pytest.mark.parametrize("limit", [100, "+25%"])
def test_a_limit_on_what_some_case_does_not_report_is_an_error(limit):
    run = play(agent(tokens=lambda n: 10 if n else None), main(agent(tokens=10)), limits=limits(tokens=limit))
    assert (run.verdict, kinds(run)) == ("error", ["unknown"])
    assert "unknown for 1 case: case_0; have the agent return `usage`" in messages(run.reasons)


def test_a_rise_that_has_no_baseline_is_said_to_be_unchecked():
    run = play(agent(tokens=10), limits=limits(tokens="+25%"))
    assert messages(run.notices) == "`limits: {tokens: +25%}` was not checked, because there is no baseline."


@pytest.mark.parametrize("names", [NAMES, NAMES[:1]])
@pytest.mark.parametrize("history", [1, 3])
def test_a_rise_blocks_only_past_its_limit(names, history):
    def run(tokens, **policy):
        baseline = play(agent(names, tokens=100), trials=history)
        return play(agent(names, tokens=tokens), baseline, limits=limits(tokens="+25%"), **policy)

    assert (run(125).verdict, bought(run(125))) == ("pass", {})
    assert "token count for a trial rose from 100 on main to 126, past `limits: {tokens: +25%}`" in messages(
        run(126).reasons
    )
    assert run(126, accept_only=["regression"]).verdict == "pass"
    assert run(126, regression="warn").verdict == "fail"


def test_a_tenfold_rise_in_every_case_needs_no_further_trial():
    run = play(
        agent(tokens=lambda n: 1000 * (n + 5)),
        main(agent(tokens=lambda n: 100 * (n + 5))),
        limits=limits(tokens="+25%"),
    )
    assert (kinds(run), bought(run)) == (["limit"], {})


def test_a_rise_is_paired_by_case():
    with_a_long_new_case = agent(tokens=100) | agent(["new"], tokens=100_000)
    assert not play(with_a_long_new_case, main(agent(tokens=100)), limits=limits(tokens="+25%")).reasons


@pytest.mark.parametrize(
    ("measure", "usage"), [("tokens", "tokens"), ("p50_seconds", "seconds"), ("p95_seconds", "seconds")]
)
def test_noise_is_no_rise_and_hides_no_large_one(measure, usage):
    rng = random.Random(1)

    def noisy(scale):
        return agent(**{usage: lambda n: round(scale * rng.lognormvariate(5, 0.7))})

    def blocked(scale):
        return sum(
            bool(play(noisy(scale), main(noisy(1)), limits=limits(**{measure: "+10%"})).reasons) for _ in range(20)
        )

    assert blocked(1) == 0
    assert blocked(4) >= 19  # of 20: the 95th percentile of one small baseline can itself be far out


def test_a_cold_start_is_no_rise():
    cold = {name: [Reply({"right": 1}, seconds=seconds) for seconds in (5, 1)] for name in NAMES}
    assert not play(cold, main(agent(seconds=1)), limits=limits(p50_seconds="+25%")).reasons


def test_a_few_milliseconds_are_no_rise():
    assert not play(agent(seconds=0.005), main(agent(seconds=0.001)), limits=limits(p50_seconds="+25%")).reasons


def test_a_rise_on_main_is_red_once_and_a_branch_never_makes_it_normal():
    options = {"limits": limits(tokens="+25%")}
    on_main, on_a_branch = (
        play(agent(tokens=200), main(agent(tokens=100)), base=base, **options) for base in (True, False)
    )
    assert kinds(on_main) == kinds(play(agent(tokens=200), on_a_branch, **options)) == ["limit"]
    assert not play(agent(tokens=200), on_main, **options).reasons


def erring(share, seed=1):
    rng = random.Random(seed)
    return agent(retried=lambda n: rng.random() < share)


def test_more_retried_errors_are_a_regression():
    run = play(erring(0.3), main(erring(0.003), 10))
    assert kinds(run) == ["regression"]
    assert "met an error that `retries` absorbed, against 0.0% on main" in messages(run.reasons)


@pytest.mark.parametrize("share", [0.003, 0.3])
def test_as_many_as_before_are_not(share):
    assert not any(play(erring(share, seed), main(erring(share, -seed), 10)).reasons for seed in range(1, 15))


def test_a_few_retried_errors_are_a_doubt_that_further_trials_settle():
    baseline = main(erring(0), 3)
    run = play(agent(retried=lambda n: n < 2), baseline)
    assert bought(run)
    assert kinds(run) == ["regression"]


def test_one_retried_error_raises_no_doubt():
    run = play(agent(retried=lambda n: n == 0), main(erring(0), 30))
    assert (run.notices, bought(run)) == ([], {})


def test_more_errors_on_main_are_no_later_pull_requests_fault():
    worse = play(erring(0.4), main(erring(0), 30), base=True)
    assert (kinds(worse), kinds(play(erring(0.4, 2), worse))) == (["regression"], [])


def test_a_rise_that_had_nothing_to_be_compared_with_is_not_shown_as_passed():
    run = play(agent(tokens=100), limits=limits(tokens="+25%"))
    assert (run.verdict, run.usage["tokens"].status) == ("pass", "skipped")
