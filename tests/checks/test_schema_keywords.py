import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from evalgate import check
from evalgate.checks.schemas import violations

DRAFTS = ["https://json-schema.org/draft/2019-09/schema", "https://json-schema.org/draft/2020-12/schema"]


def outcome(output, schema):
    return check(output if isinstance(output, str) else json.dumps(output), {"json_schema": schema})


@pytest.mark.parametrize(
    ("number", "step", "status"),
    [
        ("19.99", 0.01, "pass"),
        ("0.3", 0.1, "pass"),
        ("1e-7", 1e-8, "pass"),
        ("12", 4, "pass"),
        ('"19.999"', 0.01, "pass"),
        ("19.999", 0.01, "fail"),
        ("1e30", 0.7, "fail"),
    ],
)
def test_multiples_are_reckoned_in_decimal(number, step, status):
    assert outcome(number, {"multipleOf": step}).status == status


def test_the_keywords_hold_below_a_reference_to_a_root_that_names_its_draft():
    schema = {"$schema": DRAFTS[1], "multipleOf": 0.01, "items": {"$ref": "#"}}
    assert outcome([[19.99]], schema).status == "pass"


@pytest.mark.parametrize(
    ("items", "status"),
    [
        ([1, True, "1", [1], [True], {"a": 1}, {"a": True}, {}, [], 0, False, None], "pass"),
        ([1, 1.0], "fail"),
        ([{"a": 1, "b": [2]}, {"b": [2.0], "a": 1}], "fail"),
    ],
)
def test_unique_items_compares_as_json_does(items, status):
    assert outcome(items, {"uniqueItems": True}).status == status
    assert outcome(items, {"uniqueItems": False}).status == "pass"


def test_a_repeat_among_many_items_is_named():
    items = [{"id": number} for number in [*range(20_000), 7]]
    assert 'items 7 and 20000 are both {"id": 7}' in outcome(items, {"uniqueItems": True}).message


RUNAWAY = {"patternProperties": {"^(a|a)+$": {}}}


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize("rest", [RUNAWAY, {"allOf": [RUNAWAY]}, {"$ref": "#/$defs/keys", "$defs": {"keys": RUNAWAY}}])
def test_a_runaway_pattern_under_unevaluated_properties_is_an_error(draft, rest, monkeypatch):
    monkeypatch.setattr("evalgate.common.time_limit._SECONDS", 0.05)
    result = outcome({"a" * 60 + "!": 1}, {"$schema": draft, "unevaluatedProperties": False, **rest})
    assert result.status == "error"
    assert "ran past its limit" in result.message


KEYS = st.sampled_from(["a", "ab", "c"])
RULES = st.sampled_from([True, False, {"type": "integer"}])
OWN = {
    "properties": st.dictionaries(KEYS, RULES, max_size=2),
    "patternProperties": st.dictionaries(st.sampled_from(["^a", "b$"]), RULES, max_size=1),
    "required": st.lists(KEYS, max_size=1),
    "additionalProperties": RULES,
}
PARTS = st.lists(st.sampled_from(list(OWN)), max_size=2, unique=True).flatmap(
    lambda keywords: st.fixed_dictionaries({keyword: OWN[keyword] for keyword in keywords})
)
APPLICATORS = {
    **dict.fromkeys(["allOf", "anyOf", "oneOf"], st.lists(PARTS, min_size=1, max_size=2)),
    **dict.fromkeys(["if", "then", "else"], PARTS),
    "dependentSchemas": st.dictionaries(KEYS, PARTS, max_size=1),
    "$ref": st.just("#/$defs/part"),
}
SCHEMAS = st.fixed_dictionaries(
    {"unevaluatedProperties": RULES, "$defs": st.fixed_dictionaries({"part": PARTS})}, optional=APPLICATORS
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(SCHEMAS)
def test_unevaluated_properties_agrees_with_the_library(schema):
    for value in ({}, {"a": 1}, {"ab": "x"}, {"a": "x", "c": 1}, {"a": 1, "ab": 1, "c": 1}):
        assert (not any(violations(schema, value))) == Draft202012Validator(schema).is_valid(value)
