import random
from statistics import fmean

import pytest

from evalgate.record.run import Policy, Reason
from evalgate.record.trial import Spend
from evalgate.reports.comparison import compare
from evalgate.reports.comparison_views import print_comparison
from evalgate.reports.console import Console
from support.past_runs import case, run


def variant(outcomes, price=1.0, **fields):
    """One trial a case: `1`, `0`, or `E` for an error, which reports no cost."""
    cases = [
        case(f"q{n}", each, **({"error": "boom"} if each == "E" else {"agent_spend": Spend(calls=1, cost_usd=price)}))
        for n, each in enumerate(outcomes)
    ]
    return run(1, cases, **{"reasons": []} | fields)


def share(passes, cases=100):
    return "1" * passes + "0" * (cases - passes)


@pytest.mark.parametrize(
    ("today", "other", "chosen", "sure", "headline"),
    [
        (variant(share(90)), variant(share(90), 0.1), "other", True, "Ship other: it is the cheapest that is no worse"),
        (variant(share(9, 10)), variant(share(9, 10), 0.1), "other", False, "but it may lose up to 28 points"),
        (variant(share(90)), variant(share(25), 0.01), "today", True, "Keep today: it is the best"),
        (variant(share(60)), variant(share(90), 5), "other", True, "Ship other: it is the best"),
        (variant(share(90)), variant(share(90), 0.95), "today", True, "Keep today: no variant is shown to be better"),
        (variant(share(90)), variant(share(90), None), "today", True, "Keep today: no variant is shown to be better"),
        (variant(share(9, 10)), variant(share(7, 10), 0.1), "today", False, "no variant is shown to be better"),
        (variant(share(7, 10)), variant(share(9, 10)), None, False, "Too close to call: other leads"),
        (variant(share(0)), variant(share(0), 0.1), None, False, "no variant passed a case"),
        (variant("E" * 100), variant(share(80)), None, False, "too many trials ended in an error"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_recommendation(today, other, chosen, sure, headline):
    found = compare({"today": today, "other": other}).recommendation
    assert (found.variant, found.sure) == (chosen, sure)
    assert headline in found.headline


def test_a_variant_that_missed_a_gate_is_never_recommended():
    gated = variant(share(99), 0.1, reasons=[Reason(kind="gate", message="It refunded too much.")])
    found = compare({"today": variant(share(80)), "cheap": gated}).recommendation
    assert (found.variant, found.ruled_out) == ("today", ["cheap"])
    assert compare({"a": gated, "b": gated}).recommendation.variant is None


def test_nothing_is_sure_without_the_judge():
    unjudged = Policy(no_judge=True)
    runs = {"a": variant(share(90), policy=unjudged), "b": variant(share(20), policy=unjudged)}
    assert not compare(runs).recommendation.sure


def test_one_error_among_many_trials_leaves_the_cost_and_the_finding():
    first, other = compare({"a": variant("E" + "1" * 159, 2.0), "b": variant(share(40, 160))}).variants
    assert (first.cost_usd, first.errors, other.difference.finding) == (2.0, 1, "worse")


def test_a_variant_that_is_ruled_out_does_not_top_passes_per_dollar(capsys):
    print_comparison(compare({"good": variant(share(90)), "poor": variant(share(25), 0.001)}), "", Console())
    assert "250" not in capsys.readouterr().out


@pytest.mark.parametrize(("cases", "rivals"), [(20, 1), (60, 4), (200, 2)])
def test_a_cheap_variant_that_is_truly_worse_is_seldom_a_sure_choice(cases, rivals):
    rng = random.Random(4)

    def drawn(rate, price):
        return variant("".join(str(int(rng.random() < rate)) for _ in range(cases)), price)

    def misleads():
        found = compare({"today": drawn(0.97, 1), **{f"v{n}": drawn(0.91, 0.1) for n in range(rivals)}}).recommendation
        return found.sure and found.variant != "today"

    assert fmean(misleads() for _ in range(60)) <= 0.05


@pytest.mark.parametrize(
    ("today", "other", "words"),
    [
        (variant(share(60)), variant(share(90), 50), "Ship other: it is the best, but costs 50 times as much as today"),
        (variant(share(60), 0.0), variant(share(90)), "but costs money, where today is free"),
        (variant(share(90), 2.5), variant(share(60)), "It costs 2.5 times as much as other."),
        (variant(share(9, 10)), variant(share(9, 10), 5), "Keep today: no variant is shown to be better"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_price_of_a_win_is_said_and_keeping_loses_nothing(today, other, words):
    found = compare({"today": today, "other": other}).recommendation
    assert words in " ".join([found.headline, *found.details])


@pytest.mark.parametrize("cases", [4, 20, 100])
@pytest.mark.parametrize("order", ["E1", "1E"])
def test_a_variant_that_only_errs_is_to_be_mended_and_is_no_noise(cases, order):
    found = compare({"today": variant(order[0] * cases), "other": variant(order[1] * cases)})
    assert found.recommendation.details == ["Mend the errors, and compare again."]
    assert (found.recommendation.variant, found.variants[1].difference.finding) == (None, "unknown")


def test_a_third_variants_errors_do_not_hide_a_win_over_the_first():
    runs = {"today": variant(share(60)), "better": variant(share(100)), "down": variant("E" * 100)}
    assert compare(runs).recommendation.variant == "better"
