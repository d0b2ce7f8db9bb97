import random
import re

import pytest

from evalgate.gate.advice import advise
from evalgate.record.run import Baseline, Policy, Threshold
from evalgate.record.trial import CheckResult
from support.chain import case_result, empty_run, first_release_history

SURE = "1" * 10
COIN = "10" * 5


def check(metric, **fields):
    return CheckResult(check="c", metric=metric, status="pass", score=1, message="", file="f", line=1, **fields)


def case(outcomes, scores=None, checks=None, **fields):
    scores = scores or ({"containment": list(map(float, outcomes))} if "0" in outcomes else {})
    past = first_release_history(outcomes, scores=scores)
    return case_result("a", "1", baseline=past, checks=checks or [check("containment")], **fields)


def advice(cases, **thresholds):
    policy = Policy(
        thresholds={name: Threshold(value=v, file="evalgate.yaml", line=4) for name, v in thresholds.items()}
    )
    return advise(empty_run(baseline=Baseline(id="r0"), policy=policy, cases=cases))


def figures(notices):
    [notice] = notices
    chance, value = re.search(r"(\d+)% of runs.*: ([\d.]+)}", notice.message).groups()
    return int(chance) / 100, float(value)


TWO_COINS = [case(SURE)] * 8 + [case(COIN)] * 2


def test_a_threshold_inside_the_noise_gets_its_odds_and_a_safe_value():
    notices = advice(TWO_COINS, containment=0.9)
    chance, value = figures(notices)
    assert chance == pytest.approx(0.25, abs=0.04)
    assert 0.75 <= value <= 0.8
    assert (notices[0].file, notices[0].line) == ("evalgate.yaml", 4)
    assert not advice(TWO_COINS, containment=value)


def test_a_score_equal_to_the_threshold_does_not_count_as_blocked():
    assert not advice(TWO_COINS, containment=0.8)


def test_the_lack_of_a_threshold_is_weighed_too():
    [notice] = advice(TWO_COINS)
    assert notice.message.startswith("With no threshold, any miss in `containment` would block about 75% of runs")


def test_more_trials_steady_a_score_but_give_more_chances_to_miss():
    cases = [case(SURE)] * 8 + [case(COIN, trials=2)] * 2
    assert figures(advice(cases))[0] == 0.94
    assert figures(advice(cases, containment=0.9))[1] >= figures(advice(TWO_COINS, containment=0.9))[1]


def test_only_the_metric_that_missed_is_named():
    scores = {"containment": [1, 0] * 5, "grounding": [0.8, 0.9] * 5}
    [notice] = advice([case(COIN, scores, [check("containment"), check("grounding")])] + [case(SURE)] * 9)
    assert "containment" in notice.message


def test_a_suite_too_small_for_any_threshold_is_pointed_to_block_on():
    [notice] = advice([case(COIN)])
    assert "thresholds" not in notice.message
    assert "`block_on: regression`" in notice.message


@pytest.mark.parametrize("thresholds", [{}, {"containment": 0.9}])
def test_a_guardrail_is_never_to_be_loosened(thresholds):
    guarded = case(SURE, checks=[check("containment", guardrail=True)])
    [notice] = advice([guarded, *TWO_COINS], **thresholds)
    assert notice.message.endswith("It holds guardrails, whose misses are real faults: mend the agent.")


def test_no_threshold_is_proposed_where_a_gate_would_still_block():
    gated = case(COIN, checks=[check("containment", gate=True)], check_fingerprints=["c"])
    [notice] = advice([gated, *TWO_COINS])
    assert notice.message.startswith("1 gate missed in earlier trials: `c` in a (5 of 10). A gate blocks")


def test_a_gate_that_always_held_is_no_obstacle():
    gated = case(SURE, checks=[check("containment", gate=True)], check_fingerprints=["c"])
    assert figures(advice([gated, *TWO_COINS]))


def test_block_on_regression_needs_no_threshold():
    assert not advise(empty_run(baseline=Baseline(id="r0"), policy=Policy(block_on="regression"), cases=TWO_COINS))


@pytest.mark.parametrize(
    ("cases", "thresholds"),
    [
        pytest.param([case(SURE)] * 5, {}, id="steady"),
        pytest.param([case(SURE), case("0" * 10)], {}, id="always failing"),
        pytest.param([case("0" * 10), case(COIN)], {"containment": 0.9}, id="out of reach"),
        pytest.param([case("10")] * 5, {}, id="short history"),
        pytest.param([case(COIN, checks=[check("containment", soft=True)])], {}, id="soft"),
        pytest.param([*TWO_COINS, case(SURE, change="regressed")], {}, id="a lower threshold would hide a regression"),
    ],
)
def test_no_advice_where_chance_is_not_the_trouble(cases, thresholds):
    assert not advice(cases, **thresholds)


@pytest.mark.parametrize("size", [30, 600])
@pytest.mark.parametrize("history", [3, 10])
def test_the_suggested_value_seldom_blocks_the_same_agent(size, history):
    rng, blocked = random.Random(1), []
    for _ in range(10):
        rates = [rng.betavariate(0.62, 0.85) for _ in range(size)]
        _, value = figures(advice([case("".join(str(int(rng.random() < p)) for _ in range(history))) for p in rates]))
        blocked += (sum(rng.random() < p for p in rates) / size < value for _ in range(100))
        assert value > sum(rates) / size - 2 / size**0.5
    assert sum(blocked) / len(blocked) <= 0.02
