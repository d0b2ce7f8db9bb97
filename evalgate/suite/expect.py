"""An `expect` block as a flat list of checks."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from evalgate.checks import CHECKS
from evalgate.checks.alternatives import Alternative
from evalgate.checks.base import UNMODIFIED, Check, Modifiers
from evalgate.common.errors import Location
from evalgate.common.shapes import free_form
from evalgate.common.text import quote, suggest
from evalgate.suite.document import locate
from evalgate.suite.source import Source

_MODIFIERS = frozenset(Modifiers.model_fields)
_SPECIAL_MODIFIERS = ("scope", "exact", "evidence", "choices")
_OF_THE_WHOLE = ("gate", "soft", "stop", "weight", "label", "metric")  # what has no meaning inside an `any_of`


def read_expect(data: Any, source: Source, start: Location, *, played: bool = False) -> list[Check]:
    """The valid checks in an `expect`. Problems with the others are added to the source."""
    mappings = data if isinstance(data, list) and data else [data]
    checks: list[Check] = []
    for index, mapping in enumerate(mappings):
        where = start if mappings is not data else locate(data, (index,), start)
        if isinstance(mapping, dict) and mapping:
            checks += _read_mapping(mapping, source, where, played)
        else:
            got = "nothing" if not free_form(mapping) else quote(free_form(mapping), 60)
            source.report(f"`expect`: expected a mapping of checks, such as `contains: [...]`, got {got}", where)
    return checks


def _read_mapping(mapping: dict[str, Any], source: Source, where: Location, played: bool) -> list[Check]:
    kinds = {key: CHECKS[key] for key in mapping if key in CHECKS}
    modifiers = UNMODIFIED
    if len(kinds) < len(mapping):
        modifiers = _read_modifiers(mapping, list(kinds.values()), source, where) or UNMODIFIED
    checks = []
    for key, kind in kinds.items():
        value = mapping[key]
        if key == "any_of" and not (value := _alternatives(value, source, locate(mapping, (key,), where), played)):
            continue
        if isinstance(value, list) and value and kind.one_per_item:
            items: list[tuple[tuple[str | int, ...], Any]] = [((key, i), item) for i, item in enumerate(value)]
        else:
            items = [((key,), value)]
        its_own = _for_a_played_user(kind, modifiers) if played else modifiers
        for route, item in items:
            fields = {"value": item, "modifiers": its_own, "where": source.row or locate(mapping, route, where)}
            try:
                checks.append(kind.__pydantic_validator__.validate_python(fields, context=source))
            except ValidationError as error:
                for detail in error.errors():
                    source.report_at(mapping, route + detail["loc"][1:], detail["msg"], where)
    return checks


def _for_a_played_user(kind: type[Check], modifiers: Modifiers) -> Modifiers:
    """The last reply to a played user is often a mere goodbye, so a check that looks for a fault reads them all."""
    has_open_scope = "scope" in kind.special_modifiers - modifiers.model_fields_set
    looks_for_a_fault = kind.forbids or kind.key == "grounded"
    return modifiers.model_copy(update={"scope": "conversation"}) if has_open_scope and looks_for_a_fault else modifiers


def _alternatives(data: Any, source: Source, start: Location, played: bool) -> list[Alternative]:

    if not isinstance(data, list) or not data:
        example = "[{tools_used: refund}, {contains: sorry}]"
        source.report(
            f"`any_of`: expected a list of mappings such as {example}, got {quote(free_form(data), 60)}", start
        )
        return []
    alternatives = []
    for index, item in enumerate(data):
        checks = read_expect(item, source, where := locate(data, (index,), start), played=played)
        for key in _OF_THE_WHOLE:
            if any(key in check.modifiers.model_fields_set for check in checks):
                source.report(f"`{key}` cannot apply to one alternative; put it beside `any_of`", where)
        alternatives.append(Alternative(checks=checks))
    return alternatives


def _read_modifiers(
    mapping: dict[str, Any], kinds: list[type[Check]], source: Source, where: Location
) -> Modifiers | None:
    def report(key: str, message: str) -> None:
        source.report(message, locate(mapping, (key,), where))

    if unknown := [key for key in mapping if key not in CHECKS and key not in _MODIFIERS]:
        for key in unknown:
            report(key, f"unknown key `{key}`; {suggest(str(key), [*CHECKS, *Modifiers.model_fields])}")
    elif not kinds:
        source.report("this mapping has modifiers but no check; they apply only to the checks beside them", where)
    else:
        for key in _SPECIAL_MODIFIERS:
            if key in mapping and not any(key in kind.special_modifiers for kind in kinds):
                users = ", ".join(name for name, kind in CHECKS.items() if key in kind.special_modifiers)
                report(key, f"`{key}` changes none of the checks beside it; it applies to: {users}")
    try:
        modifiers = Modifiers.model_validate({key: value for key, value in mapping.items() if key in _MODIFIERS})
    except ValidationError as error:
        for detail in error.errors():
            source.report_at(mapping, detail["loc"], detail["msg"], where)
        return None
    for key, message in _conflicts(modifiers, kinds):
        report(key, message)
    return modifiers


def _conflicts(modifiers: Modifiers, kinds: list[type[Check]]) -> Iterator[tuple[str, str]]:
    for kind in kinds:
        if "scope" in kind.special_modifiers and modifiers.scope not in kind.scopes:
            yield "scope", f"`{kind.key}` does not read the arguments of calls; give it `scope: conversation`"
    if modifiers.soft and (modifiers.gate or modifiers.stop):
        yield "soft", "a `soft` check fails nothing, so it cannot also have `gate` or `stop`; remove one"
