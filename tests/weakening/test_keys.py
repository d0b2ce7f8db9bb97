from typing import Annotated, get_args, get_origin

import pytest

from evalgate.agents import AGENTS
from evalgate.checks import CHECKS
from evalgate.checks.base import Check, Modifiers
from evalgate.common import shapes as changes
from evalgate.common.shapes import Shape
from evalgate.suite.cases import Case, Input, Step
from evalgate.suite.config import Config
from evalgate.weakening.keys import guarded_functions, weakened_keys


def shapes_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Shape):
        yield annotation
    elif get_origin(annotation) not in (list, dict):  # these are compared whole
        yield from (shape for argument in get_args(annotation) for shape in shapes_in(argument))


def undeclared(kind):
    for name, field in kind.model_fields.items():
        if not (rule := changes.declared(field)):
            yield f"{kind.__name__}.{name}"
        elif rule.weakens:
            yield from (key for inner in shapes_in(field.annotation) for key in undeclared(inner))


@pytest.mark.parametrize("kind", [Config, Case, Step, Input, Modifiers, *AGENTS.values()])
def test_every_key_says_how_a_change_to_it_counts(kind):
    assert list(undeclared(kind)) == [], "give each a rule of evalgate/common/shapes.py, in its outermost Annotated"


def test_a_check_keeps_all_that_it_asks_in_its_value_where_the_guard_looks():
    assert [key for key, kind in CHECKS.items() if kind.model_fields.keys() != Check.model_fields.keys()] == []


class Inner(Shape):
    silent: object = None
    scorer: Annotated[str | None, changes.WEAKER_IF_REWRITTEN] = None


class Outer(Shape):
    inner: Annotated[Inner | None, changes.WEAKER_IF_ADDED] = None
    ignored: Annotated[Inner | None, changes.HARMLESS] = None
    ceiling: Annotated[int | None, changes.WEAKER_IF_RAISED] = None
    floor: Annotated[int | None, changes.WEAKER_IF_LOWERED] = None
    required: Annotated[list[str] | None, changes.WEAKER_IF_SHORTENED] = None


def weakened(old, new):
    return [change.key for change in weakened_keys(Outer(**old), Outer(**new))]


@pytest.mark.parametrize(
    ("key", "strict", "loose"),
    [
        ("inner", None, {}),
        ("ceiling", 0, 1),
        ("ceiling", 0, None),
        ("floor", 2, 1),
        ("floor", 1, None),
        ("required", ["a"], None),
        ("required", ["b", "a"], ["a"]),
    ],
)
def test_a_rule_objects_in_one_direction(key, strict, loose):
    assert (weakened({key: strict}, {key: loose}), weakened({key: loose}, {key: strict})) == ([key], [])


@pytest.mark.parametrize(("old", "new", "found"), [(1, 2, 1), (None, 0, 1), ([1], [True], 1), (None, {}, 0)])
def test_a_key_that_has_not_said_is_guarded_against_every_change(old, new, found):
    assert list(undeclared(Outer)) == ["Inner.silent"]
    assert weakened({"inner": {"silent": old}}, {"inner": {"silent": new}}) == ["inner.silent"] * found


def test_nothing_under_a_harmless_key_is_looked_into():
    assert weakened({"ignored": {"silent": 1}}, {"ignored": {"silent": 2}}) == []
    assert list(guarded_functions(Outer(inner={"scorer": "a:b"}, ignored={"scorer": "c:d"}))) == ["a:b"]
