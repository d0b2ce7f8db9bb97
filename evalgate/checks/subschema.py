"""Whether one JSON Schema provably refuses all that another does. What cannot be proved simply is taken as false."""

import json
import re
from dataclasses import dataclass, field
from typing import TypeAlias

from evalgate.common.shapes import listed
from evalgate.record.reply import Json

_Schema: TypeAlias = dict[str, Json]

_ANNOTATIONS = {"title", "description", "default", "example", "examples", "$comment", "deprecated"}
_DEFINITIONS = {"$defs", "definitions"}
_NAMED_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", *_DEFINITIONS}
_NARROWING = {"items", "prefixItems", "additionalItems", "additionalProperties", "propertyNames", "then", "else"}
_EITHER_WAY = {"not", "if", "oneOf", "contains"}  # a stricter schema under one of these can let more through
_SCHEMAS = {"allOf", "anyOf", "unevaluatedItems", "unevaluatedProperties", *_NARROWING, *_EITHER_WAY}
_FLOORS = {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
_CEILINGS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}
# Adding one can loosen another keyword.
_EXEMPTING = {"$schema", "$ref", "prefixItems", "patternProperties", "minContains"}
_ACTS_AT_A_DISTANCE = re.compile(r'"(unevaluated\w+|\$dynamicRef|\$recursiveRef|\$id)": |"\$ref": "(?!#/|#")')


def is_as_strict(new: Json, old: Json) -> bool:
    new, old = _without_annotations(new), _without_annotations(old)
    if _text(new) == _text(old):
        return True
    unnamed = [{key: root[key] for key in root.keys() - {"$id"}} for root in (new, old)]
    if _ACTS_AT_A_DISTANCE.search(_text(unnamed)):
        return False
    try:
        return _Proof(new, old).holds(new, old)
    except (LookupError, TypeError, RecursionError):  # a `$ref` that leads nowhere, or a keyword of an early draft
        return False


def _without_annotations(schema: Json) -> Json:
    if isinstance(schema, list):
        return [_without_annotations(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    bare = {key: value for key, value in schema.items() if key not in _ANNOTATIONS}
    for key, value in bare.items():
        if key in _SCHEMAS:
            bare[key] = _without_annotations(value)
        elif key in _NAMED_SCHEMAS and isinstance(value, dict):
            bare[key] = {name: _without_annotations(each) for name, each in value.items()}
    return bare


@dataclass
class _Proof:
    new_root: _Schema
    old_root: _Schema
    assumed: set[tuple[str, str]] = field(default_factory=set)  # pairs of `$ref`s, which may be recursive

    def holds(self, new: Json, old: Json) -> bool:
        if new is False or old is True or old == {}:
            return True
        if isinstance(new, list) and isinstance(old, list):
            return len(new) == len(old) and all(self.holds(a, b) for a, b in zip(new, old, strict=True))
        if not isinstance(new, dict) or not isinstance(old, dict) or new.keys() & _EXEMPTING - old.keys():
            return False
        return all(self._keeps(key, new, old) for key in old.keys() - _DEFINITIONS)

    def _keeps(self, key: str, new: _Schema, old: _Schema) -> bool:
        properties = new.get("properties", {})
        if key == "properties":
            return all(self.holds(properties.get(name, {}), schema) for name, schema in old[key].items())
        if key == "additionalProperties":  # it no longer applies to a property that gets its own schema
            named = (properties[name] for name in properties.keys() - old.get("properties", ()))
            return all(self.holds(schema, old[key]) for schema in (new.get(key, {}), *named))
        if key == "enum" and "const" in new:
            return _value_holds(key, [new["const"]], old[key])
        return key in new and self._keyword_holds(key, new[key], old[key])

    def _keyword_holds(self, key: str, new: Json, old: Json) -> bool:
        if key == "$ref":
            return self._refers_as_strictly(new, old)
        if key == "allOf":
            return all(any(self.holds(each, wanted) for each in new) for wanted in old)
        if key == "anyOf":
            return all(any(self.holds(each, allowed) for allowed in old) for each in new)
        if key in _NARROWING:
            return isinstance(new, list) == isinstance(old, list) and self.holds(new, old)
        if key in _EITHER_WAY:
            return self.holds(new, old) and _Proof(self.old_root, self.new_root).holds(old, new)
        if key in _NAMED_SCHEMAS:
            return new.keys() == old.keys() and all(self.holds(new[name], old[name]) for name in old)
        return _value_holds(key, new, old)

    def _refers_as_strictly(self, new: str, old: str) -> bool:
        if (new, old) in self.assumed:
            return True
        so_far = self.assumed
        self.assumed = so_far | {(new, old)}
        if not (proved := self.holds(_resolve(new, self.new_root), _resolve(old, self.old_root))):
            self.assumed = so_far
        return proved


def _value_holds(key: str, new: Json, old: Json) -> bool:
    if key == "required":
        return set(old) <= set(new)
    if key == "type":
        return set(listed(new)) <= {*listed(old), *(["integer"] if "number" in listed(old) else [])}
    if key == "enum":
        return set(map(_text, new)) <= set(map(_text, old))
    if key in _FLOORS | _CEILINGS and not isinstance(old, bool):
        return bool(new >= old if key in _FLOORS else new <= old)
    return _text(new) == _text(old) and '"$ref"' not in _text(new)


def _resolve(pointer: str, schema: Json) -> Json:
    for key in pointer.split("/")[1:]:
        schema = schema[key]
    return schema


def _text(value: Json) -> str:
    return json.dumps(value, sort_keys=True)
