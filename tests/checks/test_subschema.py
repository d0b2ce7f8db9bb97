import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from evalgate.checks.subschema import is_as_strict

TEXT, SHORT_TEXT = {"type": "string"}, {"type": "string", "maxLength": 3}


def tree_of(leaf):
    node = {"properties": {"leaf": leaf, "children": {"items": {"$ref": "#/$defs/node"}}}}
    return {"$id": "urn:tree", "$ref": "#/$defs/node", "$defs": {"node": node}}


@pytest.mark.parametrize(
    ("loose", "strict"),
    [
        ({"required": ["a"]}, {"required": ["b", "a"]}),
        ({"type": "object"}, {"type": "object", "required": ["a"], "additionalProperties": False}),
        ({"type": ["string", "null"]}, TEXT),
        ({"type": "number"}, {"type": "integer"}),
        ({"enum": [1, True]}, {"enum": [1]}),
        ({"enum": ["a", "b"]}, {"const": "a"}),
        ({"minimum": 1, "maximum": 9}, {"minimum": 2, "maximum": 8}),
        ({"properties": {"a": TEXT}}, {"properties": {"a": SHORT_TEXT, "b": TEXT}}),
        ({"properties": {"description": {}}}, {"properties": {"description": TEXT}}),
        (
            {"properties": {"a": TEXT}, "additionalProperties": False},
            {"additionalProperties": False, "properties": {"a": SHORT_TEXT}},
        ),
        ({"items": TEXT}, {"items": SHORT_TEXT}),
        ({"anyOf": [TEXT, {"type": "null"}]}, {"anyOf": [SHORT_TEXT]}),
        ({"allOf": [TEXT]}, {"allOf": [{"minLength": 1}, SHORT_TEXT]}),
        (tree_of(TEXT), tree_of(SHORT_TEXT)),
    ],
)
def test_a_schema_can_be_tightened_but_not_loosened(loose, strict):
    assert (is_as_strict(strict, loose), is_as_strict(loose, strict)) == (True, False)


def test_annotations_are_no_part_of_a_schema_at_any_depth():
    plain = {"oneOf": [TEXT], "unevaluatedProperties": False}
    described = {"title": "A", "oneOf": [TEXT | {"description": "B"}], "unevaluatedProperties": False}
    assert is_as_strict(plain, described)
    assert is_as_strict(described, plain)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"additionalProperties": False}, {"additionalProperties": False, "properties": {"a": TEXT}}),
        ({"additionalProperties": False}, {"additionalProperties": False, "patternProperties": {"": {}}}),
        ({"unevaluatedProperties": False}, {"unevaluatedProperties": False, "allOf": [{"properties": {"a": {}}}]}),
        ({"items": TEXT}, {"items": TEXT, "prefixItems": [{}]}),
        ({"contains": TEXT}, {"contains": TEXT, "minContains": 0}),
        ({"not": TEXT}, {"not": SHORT_TEXT}),
        ({"if": TEXT, "then": False}, {"if": SHORT_TEXT, "then": False}),
        ({"const": {"description": "a"}}, {"const": {"description": "b"}}),
        ({"prefixItems": [TEXT]}, {"prefixItems": [TEXT], "$schema": "http://json-schema.org/draft-07/schema#"}),
        tuple({"not": {"$ref": "#/$defs/a"}, "$defs": {"a": each}} for each in (TEXT, SHORT_TEXT)),
        tuple({"$ref": "#/$defs/missing", "minimum": each} for each in (1, 2)),
    ],
)
def test_what_looks_stricter_and_is_not(old, new):
    assert not is_as_strict(new, old)


def schemas(inner):
    named = st.dictionaries(st.sampled_from("ab"), inner, max_size=2)
    keywords = {
        "type": st.sampled_from(["object", "array", "number", "integer", ["number", "object"]]),
        "required": st.lists(st.sampled_from("ab"), unique=True),
        "enum": st.lists(st.sampled_from([0, 1, True]), min_size=1),
        **dict.fromkeys(["minimum", "maxItems", "minContains", "maxContains", "const"], st.integers(0, 2)),
        **dict.fromkeys(["properties", "patternProperties", "dependentSchemas"], named),
        **dict.fromkeys(["additionalProperties", "items", "contains", "not", "if", "then", "else"], inner),
        **dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], st.lists(inner, min_size=1, max_size=2)),
    }
    return st.lists(st.one_of([st.tuples(st.just(k), v) for k, v in keywords.items()]), max_size=3).map(dict)


SCHEMAS = schemas(st.booleans() | schemas(st.booleans()))
VALUES = [0, 1, 1.5, 2, True, "a", [], [1], [0, "a"], [1, 1, 2], {}, {"a": 1}, {"b": "a"}, {"a": [], "b": 0}]


@settings(max_examples=150)
@given(SCHEMAS, SCHEMAS)
def test_a_schema_that_is_as_strict_accepts_nothing_new(one, more):
    for new, old in ((one | more, one), (one, one | more)):
        if is_as_strict(new, old):
            accepted = filter(Draft202012Validator(new).is_valid, VALUES)
            assert all(map(Draft202012Validator(old).is_valid, accepted))
