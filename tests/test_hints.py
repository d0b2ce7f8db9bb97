import pytest

from evalgate.common.text import nearest

KEYS = ["contains", "contains_any", "not_contains", "equals", "matches", "tools_used", "tools_not_used", "no_tools"]
KEYS += ["max_tokens", "min_score", "at_least", "safe", "subscribe", "minItems", "maxItems"]


@pytest.mark.parametrize(
    ("typed", "opposite"),
    [
        ("not_matches", "matches"),
        ("notEquals", "equals"),
        ("not-equals", "equals"),
        ("notequals", "equals"),
        ("not_contains_any", "contains_any"),
        ("doesnt_contain", "contains"),
        ("tools_unused", "tools_used"),
        ("tools", "no_tools"),
        ("contains_all", "contains_any"),
        ("min_tokens", "max_tokens"),
        ("max_score", "min_score"),
        ("at_most", "at_least"),
        ("unsafe", "safe"),
        ("unsubscribe", "subscribe"),
    ],
)
def test_a_hint_never_says_the_opposite(typed, opposite):
    assert nearest(typed, KEYS) != opposite


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("contain", "contains"),
        ("not_contain", "not_contains"),
        ("notcontains", "not_contains"),
        ("never_contains", "not_contains"),
        ("tools_nto_used", "tools_not_used"),
        ("tools_unused", "tools_not_used"),
        ("mx_tokens", "max_tokens"),
        ("minItem", "minItems"),
    ],
)
def test_a_slip_gets_the_word_that_was_meant(typed, meant):
    assert nearest(typed, KEYS) == meant
