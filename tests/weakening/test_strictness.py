"""Pairs of small suites that differ in one thing, where whether that is a weakening depends on what surrounds it."""

from pathlib import Path

import pytest

from evalgate.suite.loader import load_suite
from evalgate.weakening.comparison import compare_with
from support.revisions import CHECK, compared, said, tree

MEAN = "thresholds: {containment: 0.8}"
EMBEDDINGS = "embeddings: {model: %s, base_url: 'http://127.0.0.1:%d'}"
PRICES = "prices: {m: {input: %d, output: 1}}"
TURNS = "turns: [{run: {prompt: p}, expect: %s}, {run: {prompt: q}, expect: %s}]"


@pytest.mark.parametrize(
    ("case", "old", "new", "key"),
    [
        (CHECK, "max_cost_usd: 1", "max_cost_usd: 2", "max_cost_usd"),
        (CHECK, "max_cost_usd: 1", "", "max_cost_usd"),
        (CHECK, "max_cost_usd: 1", "max_cost_usd: 1", None),
        ("expect: {similar_to: a}", EMBEDDINGS % ("m", 1), EMBEDDINGS % ("n", 1), "embeddings.model"),
        ("expect: {similar_to: a}", EMBEDDINGS % ("m", 1), EMBEDDINGS % ("m", 2), "embeddings.base_url"),
        ("expect: {similar_to: a}", "", EMBEDDINGS % ("m", 1), "embeddings"),
        ("expect: {similar_to: a}", "", "", None),
        (CHECK, "", EMBEDDINGS % ("m", 1), None),
        ("expect: {max_cost_usd: 1}", PRICES % 2, PRICES % 1, "prices"),
        ("expect: {max_cost_usd: 1}", PRICES % 2, PRICES % 2, None),
        (CHECK, PRICES % 2, PRICES % 1, None),
        (CHECK, PRICES % 2 + ", max_cost_usd: 1", PRICES % 1 + ", max_cost_usd: 1", "prices"),
        (CHECK, "", "judge_model: small", None),
    ],
)
def test_a_setting_counts_where_a_check_depends_on_it(case, old, new, key):
    assert said(tree(case, old), tree(case, new)) == ([f"`{key}` was changed"] if key else [])


@pytest.mark.parametrize(
    ("old", "new", "holds"), [("block", "warn", "block"), ("warn", "block", "block"), ("warn", "warn", "warn")]
)
def test_regressions_block_if_either_side_says_so(old, new, holds):
    assert compared(tree(config=f"regression: {old}"), tree(config=f"regression: {new}")).regression == holds


@pytest.mark.parametrize(
    ("checks", "found"),
    [
        ("{contains: a}, {contains: b, at_least: 0.7}", 1),
        ("{contains: b, at_least: 0.7}, {contains: a}", 1),
        ("{contains: b, at_least: 0.8}", 0),
        ("{contains: a}, {contains: b, at_least: 0.7, soft: true}", 0),
    ],
)
def test_a_threshold_may_go_if_each_check_asks_as_much_by_itself(checks, found):
    assert len(said(tree(f"expect: [{checks}]", MEAN), tree(f"expect: [{checks}]"))) == found


@pytest.mark.parametrize(
    ("old", "new", "config", "key"),
    [
        ("", "quarantine: {until: 2027-01-01, reason: r}", "", "quarantine"),
        ("min_score: 0.5", "", "", "min_score"),
        ("tags: [a]", "", "", "tags"),
        ("trials: 2", "", "", "trials"),
        ("trials: 3", "trials: 2", "", "trials"),
        ("trials: 2", "", "trials: 2", None),
        ("", "timeout: 121", "", "timeout"),
        ("timeout: 5", "", "", "timeout"),
        ("", "timeout: 5", "", None),
        ("", "fixture: 'a:b'", "", "fixture"),
        ("fixture: 'a:b'", "", "", "fixture"),
        ("", "fixture: 'a:b'", "fixture: 'a:b'", None),
        ("manual: true", "manual: true", "", None),
    ],
)
def test_a_key_of_the_case_is_compared_as_it_takes_effect(old, new, config, key):
    found = said(tree(f"{CHECK}, {old}", config), tree(f"{CHECK}, {new}", config))
    assert found == ([f"`{key}` was changed"] if key else [])


@pytest.mark.parametrize(
    ("old", "new", "old_config", "new_config", "weaker"),
    [
        ("stop: true", "", "", "", True),
        ("stop: true", "stop: true", "", "", False),
        ("", "stop: true", "", "", False),
        ("soft: true", "soft: true, weight: 2", MEAN, MEAN, False),
        ("", "weight: 2, metric: other", "", "", False),
        ("", "metric: other", MEAN, MEAN, True),
        ("", "metric: format", "thresholds: {format: 0.1}", "thresholds: {format: 0.1}", True),
        ("gate: true", "gate: true, metric: other", MEAN, MEAN, False),
        ("gate: true", "gate: true, weight: 9", MEAN, MEAN, True),
        ("gate: true, at_least: 0.5", "gate: true, at_least: 0.5, metric: other", MEAN, MEAN, True),
    ],
)
def test_a_modifier_counts_where_it_changes_what_a_miss_costs(old, new, old_config, new_config, weaker):
    case = TURNS % ("{contains: a, %s}", "{json: true}")
    assert said(tree(case % old, old_config), tree(case % new, new_config)) == ["`contains` was changed"] * weaker


@pytest.mark.parametrize(
    ("keys", "config", "added", "weaker"),
    [
        ("", MEAN, "contains: e, weight: 4", True),
        ("", MEAN, "contains: a, weight: 100", True),
        ("", MEAN, "contains: e, weight: 3", False),
        ("", MEAN, "contains: e, weight: 4, soft: true", False),
        ("", "", "contains: e, weight: 4", False),
        ("", "thresholds: {format: 0.8}", "json: true, weight: 4", False),
        ("min_score: 0.5", "", "json: true, weight: 4", True),
    ],
)
def test_a_new_check_may_not_outweigh_those_that_it_is_averaged_with(keys, config, added, weaker):
    case = "expect: [{contains: a}, {contains: b, weight: 3}, %s], " + keys
    found = said(tree(case % "", config), tree(case % f"{{{added}}}", config))
    assert found == ["a new check outweighs the others in their mean"] * weaker


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        (f"{CHECK}, min_score: 0.5", "expect: {contains: a, weight: 2}, min_score: 0.5", "`contains` was changed"),
        (f"{CHECK}, gate: true", CHECK, "`contains` is no longer a gate"),
        (CHECK, "expect: {not_contains: a}", "the check `contains` was removed"),
        ("expect: [{contains: a}, {contains: b}]", "expect: {contains: b}", "the check `contains` was removed"),
        (
            TURNS % ("{contains: a}", "{json: true}"),
            TURNS % ("{json: true}", "{json: true, contains: a}"),
            "the check `contains` was removed",
        ),
        (
            "expect: {contains: [a, b], at_least: 0.5}",
            "expect: [{contains: [a, x], at_least: 0.5}, {contains: [b, x], at_least: 0.5}]",
            "`contains` was changed",
        ),
        (CHECK, "turns: [{run: {prompt: p}, expect: {contains: a}}]", None),
        (CHECK, "run: {prompt: p, inputs: {answer: a}}, " + CHECK, "`inputs` was edited"),
        (CHECK, "run: {prompt: p, files: {answer: a}}, " + CHECK, "`files` was edited"),
        (
            "turns: [{run: {prompt: p}}, {run: {prompt: q}}], " + CHECK,
            "turns: [{run: {prompt: p}}], " + CHECK,
            "the number of turns was changed",
        ),
    ],
)
def test_each_check_must_hold_on_the_same_input_and_turn(old, new, found):
    assert said(tree(old), tree(new)) == ([found] if found else [])


GUARD, PAY, NOTHING = "no_extra_calls: true", "tools_used: [pay]", "contains: a"


@pytest.mark.parametrize(
    ("old", "new", "weaker"),
    [
        ((GUARD, NOTHING, NOTHING), (f"{GUARD}, {PAY}", NOTHING, NOTHING), True),
        ((GUARD, NOTHING, NOTHING), (GUARD, NOTHING, f"{NOTHING}, {PAY}"), True),
        ((NOTHING, NOTHING, GUARD), (f"{NOTHING}, {PAY}", NOTHING, GUARD), True),
        ((GUARD, NOTHING, NOTHING), (GUARD, f"{NOTHING}, {PAY}", NOTHING), False),
    ],
)
def test_no_extra_calls_is_loosened_by_the_entries_that_it_can_see(old, new, weaker):
    case = TURNS % ("{%s}", "{%s}") + ", expect: {%s}"
    assert said(tree(case % old), tree(case % new)) == ["`tools_used` lets more calls past `no_extra_calls`"] * weaker


def same_prompt(**checks):
    cases = (f"{{name: {name}, run: {{prompt: p}}, expect: {{contains: {text}}}}}" for name, text in checks.items())
    return tree(f"[{', '.join(cases)}]")


def test_cases_with_the_same_input_are_each_paired_once():
    assert said(same_prompt(a="x", b="y"), same_prompt(d="y", e="x")) == []
    assert said(same_prompt(a="x", b="x"), same_prompt(d="x")) == ["the case `b` was removed"]
    assert said(same_prompt(a="x", b="x"), same_prompt(b="x")) == ["the case `a` was removed"]
    assert said(same_prompt(a="x"), same_prompt(d="y")) == ["`d`: `contains` was changed"]


def test_an_entry_that_is_swapped_for_a_soft_one_lets_another_call_past_no_extra_calls():
    case = "expect: [{no_extra_calls: true}, {tools_used: {name: pay, args: {usd: 5}}}, %s]"
    old, new = (tree(case % f"{{tools_used: {{name: pay, args: {{usd: {usd}}}}}, soft: true}}") for usd in (5, 9))
    assert said(old, new) == ["`tools_used` lets more calls past `no_extra_calls`"]


INSIDE = "{any_of: [{no_extra_calls: true}, {contains: a}]}"
EITHER = "{any_of: [{tools_used: pay}, {tools_used: mail}, {contains: a}]}"


@pytest.mark.parametrize(
    ("old", "new", "weaker"),
    [
        (INSIDE, f"{INSIDE}, {{{PAY}}}", True),
        (f"{{{GUARD}}}, {EITHER}", f"{{{GUARD}}}, {EITHER}, {EITHER}", True),
        (f"{{{GUARD}}}, {EITHER}", f"{{{GUARD}}}, {{any_of: [{{tools_used: [pay, mail]}}, {{contains: a}}]}}", True),
        (f"{{{GUARD}}}, {EITHER}", f"{{{GUARD}}}, {{any_of: [{{tools_used: mail}}, {{contains: a}}]}}", False),
    ],
)
def test_no_extra_calls_is_guarded_inside_any_of_and_beside_it(old, new, weaker):
    found = said(tree(f"expect: [{old}]"), tree(f"expect: [{new}]"))
    assert found == ["`tools_used` lets more calls past `no_extra_calls`"] * weaker


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("", "block_on: regression", ["`block_on` was changed"]),
        ("undecided: block", "max_trials: 4", ["`max_trials` was changed", "`undecided` was changed"]),
        ("limits: {tokens: +25%}", "limits: {tokens: +30%}", ["`limits.tokens` was changed"]),
        (f"limits: {{cost_usd: 1}}, {PRICES % 2}", f"limits: {{cost_usd: 1}}, {PRICES % 1}", ["`prices` was changed"]),
        (f"block_on: regression, {MEAN}", "block_on: regression", ["the threshold of `containment` was removed"]),
        ("block_on: regression", "undecided: block, max_trials: 25, limits: {tokens: 100}", []),
    ],
)
def test_what_decides_whether_a_change_for_the_worse_blocks_is_guarded(old, new, found):
    assert said(tree(config=old), tree(config=new)) == found


def test_asking_for_a_call_twice_lets_a_second_one_past_no_extra_calls():
    case = "expect: {no_extra_calls: true, tools_used: [%s]}"
    found = said(tree(case % "pay"), tree(case % "{name: pay, times: 2}"))
    assert found == ["`tools_used` lets more calls past `no_extra_calls`"]


@pytest.mark.parametrize(("old_name", "was_at"), [("app.yaml", None), ("old.yaml", Path("old.yaml"))])
def test_a_config_of_any_name_is_found_at_the_base(old_name, was_at):
    old = tree(files={old_name: "evals: {agent: 'a:b', trials: 2}"})
    new = load_suite(Path("app.yaml"), tree(files={"app.yaml": "evals: {agent: 'a:b'}"}))
    assert [each.message for each in compare_with(new, old, was_at=was_at).found] == ["`trials` was changed"]
