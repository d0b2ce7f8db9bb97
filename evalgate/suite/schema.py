"""JSON Schema for editors, generated from the types that load the files."""

from typing import Any

from pydantic import ConfigDict, Field, TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema

from evalgate.checks import CHECKS
from evalgate.checks.alternatives import AnyOf
from evalgate.checks.base import Check, Modifiers
from evalgate.common.shapes import OneOrMore
from evalgate.record.reply import Json
from evalgate.suite.cases import Case
from evalgate.suite.config import Config


class _AsTyped(GenerateJsonSchema):
    def str_schema(self, schema: Any) -> dict[str, Any]:
        """An editor reads `007` or `true` as another type, where the loader takes the text as typed."""
        return {"type": ["string", "number", "boolean"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _field(kind: type[Check]) -> Any:
    annotation: Any = list[Any] if kind is AnyOf else kind.model_fields["value"].rebuild_annotation()
    return OneOrMore[annotation] if kind.one_per_item else annotation, Field(None, description=kind.__doc__)


def json_schema() -> Json:
    """One schema for both files: a config is a mapping, and a case file is a list."""
    fields = {f"{key}_": _field(kind) for key, kind in CHECKS.items()}
    config = ConfigDict(alias_generator=lambda name: name.removesuffix("_"))  # `json` is taken on a model
    expect = create_model("Expect", __base__=Modifiers, __cls_kwargs__=dict(config), **fields)
    config_file: Any = create_model("ConfigFile", evals=(Config, ...))
    adapters: dict[str, TypeAdapter[Any]] = {
        "files": TypeAdapter(config_file | list[Case]),
        "expect": TypeAdapter(OneOrMore[expect]),  # type: ignore[valid-type]
    }
    schemas, definitions = TypeAdapter.json_schemas(
        [(name, "validation", adapter) for name, adapter in adapters.items()], schema_generator=_AsTyped
    )
    for owner in ("Config", "Case", "Step"):
        definitions["$defs"][owner]["properties"]["expect"] = schemas["expect", "validation"]
    definitions["$defs"]["Expect"]["properties"]["any_of"]["items"] = schemas["expect", "validation"]
    # Beside a played user, `run` has no prompt.
    case, given = definitions["$defs"]["Case"], definitions["$defs"]["Input"]
    with_prompt = {"properties": {"run": {"required": given.pop("required")}}}
    case |= {"if": {"required": ["user"]}, "else": with_prompt}
    definitions["$defs"]["Step"]["allOf"] = [with_prompt]
    return {"$schema": _AsTyped.schema_dialect, "title": "evalgate", **schemas["files", "validation"], **definitions}
