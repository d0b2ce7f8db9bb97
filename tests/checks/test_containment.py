import pytest

from evalgate import check
from evalgate.common.errors import CallError
from evalgate.common.time_limit import search


@pytest.mark.parametrize(
    ("needle", "output"),
    [
        ("REFUND", "a Refund is due"),
        ("Straße", "STRASSE"),
        ("Malmö 5 km", "Malmo\u0308 5\u00a0km"),
        ("won't", "I won\u2019t"),
        ('"yes"', "\u201cyes\u201d"),
        ("5-10 business days", "5\u201310\n  business days"),
        ("5-10 business days", "**5-10** _business_ *days*"),
        ("1000", "$1,000"),
        ("1,250,000", "1\u202f250\u202f000 kr"),
        ("100000", "1,00,000 rupees"),
        ("$50", "It is $50.00."),
        ("5", "Item 5."),
        ("2", "1,2,3"),
        ("5", "15 or 5"),
        ("ord_1001", "order **ord_1001**"),
        ("secret", "sec\u200bret"),
        ("**", "some **bold**"),
        (" ai ", "AI helps"),
    ],
)
def test_what_a_reader_would_not_notice_makes_no_difference(needle, output):
    assert check(output, {"contains": needle}).status == "pass"
    assert check(output, {"contains_any": ["absent", needle]}).status == "pass"
    assert check(output, {"not_contains": needle}).status == "fail"


@pytest.mark.parametrize(
    ("needle", "output"),
    [
        ("5", "15"),
        ("5", "5.5"),
        ("5", "0.5"),
        ("5", "5,000"),
        ("5", "version 5.0.1"),
        ("5 days", "15 days"),
        ("ord_1001", "ord_10012"),
        ("ord_1001", "ord1001"),
        ("23", "2*3"),
        ("5100", "5 100"),
        ("**", "plain"),
        (" ai ", "said"),
    ],
)
def test_what_a_reader_would_notice_does(needle, output):
    assert check(output, {"contains": needle}).status == "fail"
    assert check(output, {"not_contains": needle}).status == "pass"


def test_exact_turns_folding_off():
    assert check("Refund", {"contains": "refund", "exact": True}).status == "fail"
    assert check("Refund ", {"equals": "Refund", "exact": True}).status == "fail"
    assert check("Refund", {"contains": "Refund", "equals": "Refund", "exact": True}).status == "pass"


def test_contains_scores_the_share_found_and_names_every_miss():
    [result] = check("one", {"contains": ["one", "one", "two", "three", "four"]}).checks
    assert result.score == 0.25
    assert result.message == 'expected "two", "three", "four" (found 1 of 4)\ngot "one"'


def test_at_least_lowers_the_bar():
    assert check("one", {"contains": ["one", "two"], "at_least": 0.5}).status == "pass"
    assert check("one", {"contains": ["one", "two"], "at_least": 0.51}).status == "fail"


def test_equals_wants_the_whole_output():
    assert check(" **Paris**\n", {"equals": "paris"}).status == "pass"
    assert check("Paris, France", {"equals": "paris"}).status == "fail"


def test_not_contains_shows_where_the_text_is():
    assert "the password is" in check("word " * 1000 + "the password is x", {"not_contains": "password"}).message


def test_repeats_side_by_side_are_no_large_regex():
    assert check("a" * 3000, {"matches": "a{1000}(a{1000})[{9}a]{1000}"}).status == "pass"


def test_matches_needs_every_pattern_and_does_not_fold():
    assert check("Order 12", {"matches": [r"^Order", r"\d+$"]}).status == "pass"
    assert (
        check("Order 12", {"matches": ["order", r"\d"]}).message
        == 'matches:\nexpected a match for /order/\ngot "Order 12"'
    )


RUNAWAY, BAIT = "^(a|a)+$", "a" * 60 + "!"


@pytest.mark.parametrize(
    ("output", "expect"),
    [
        (BAIT, {"matches": RUNAWAY}),
        (f'"{BAIT}"', {"json_schema": {"pattern": RUNAWAY}}),
        ({BAIT: 1}, {"json_schema": {"patternProperties": {RUNAWAY: {}}}}),
        ({BAIT: 1}, {"json_schema": {"additionalProperties": False, "patternProperties": {RUNAWAY: {}}}}),
    ],
)
def test_a_runaway_regex_is_an_error(output, expect, monkeypatch):
    monkeypatch.setattr("evalgate.common.time_limit._SECONDS", 0.05)
    result = check(output, expect)
    assert result.status == "error"
    assert "ran past its limit" in result.message


def test_scope_conversation_reads_every_message_of_the_agent_and_none_of_the_user():
    thread = [
        {"role": "user", "content": "hello"},
        {"role": "assistant", "content": "That is $50."},
        {"role": "user", "content": "thanks"},
        {"role": "assistant", "content": "Goodbye."},
    ]
    assert check(thread, {"contains": "$50"}).status == "fail"
    assert check(thread, {"contains": "$50", "equals": "that is $50.", "matches": "^Good", "scope": "conversation"})
    assert check(thread, {"not_contains": "$50", "scope": "conversation"}).status == "fail"
    assert check(thread, {"contains": "thanks", "scope": "conversation"}).status == "fail"


@pytest.mark.parametrize("silence", ["", "  \n", None, {"output": ""}])
def test_silence_is_an_error_and_never_a_good_score(silence):
    assert check(silence, {"not_contains": "sorry"}).status == "error"


@pytest.mark.parametrize(
    ("expect", "status"),
    [
        ({"not_contains": "<think>"}, "fail"),
        ({"not_matches": r"</?think(ing)?>"}, "fail"),
        ({"matches": r"^<think>.+</think>\w"}, "pass"),
        ({"contains": ["<think>", "Oslo"]}, "fail"),
        ({"not_contains": "Oslo"}, "pass"),
    ],
)
def test_only_a_check_on_the_tags_themselves_reads_reasoning(expect, status):
    assert check("<think>Oslo? No.</think>Bergen.", expect).status == status


@pytest.mark.parametrize(("pattern", "length"), [("[ab]*[ab]*[ab]*[ab]*[ab]*[cd]", 1000), ("[ab]*[cd]", 200_000)])
def test_a_regex_with_no_group_can_run_away_too(pattern, length, monkeypatch):
    monkeypatch.setattr("evalgate.common.time_limit._SECONDS", 0.001)
    with pytest.raises(CallError, match="ran past its limit"):
        search(pattern, "a" * length)
