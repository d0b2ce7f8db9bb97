"""The config's `judge:` and `embeddings:` mappings."""

import json
from typing import Annotated

from pydantic import Field, field_validator

from evalgate.parsing.changes import HARMLESS, WEAKENS
from evalgate.parsing.shapes import Count, FreeForm, Shape, Text
from evalgate.providers.settings import ProviderSettings, Url, VariableName
from evalgate.record.reply import Json

LOCAL_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"

_CLEAN_ROOM_FIELDS = ("model", "system", "messages", "tools", "tool_choice", "mcp_servers", "stream")


class JudgeSettings(ProviderSettings):
    """Where the judge is served, and its limits."""

    max_bytes: Annotated[Count, HARMLESS] = 262_144
    extra_body: Annotated[dict[str, FreeForm], WEAKENS] = Field(default_factory=dict)

    @field_validator("extra_body")
    @classmethod
    def _keep_the_room_clean(cls, fields: dict[str, Json]) -> dict[str, Json]:
        for name in _CLEAN_ROOM_FIELDS:
            if name in fields:
                raise ValueError(f"`{name}` cannot be set: evalgate decides what the judge sees; remove it")
        return fields

    def name(self, model: str) -> str:
        """For reports. The user's own function may call any model, or none."""
        return model if isinstance(self.provider, str) else self.provider.python

    def identity(self, model: str) -> str:
        """All that makes this one judge and not another, in words. Limits and the key are no part of it."""
        provider = self.provider if isinstance(self.provider, str) else self.provider.python
        at = f" at {self.base_url}" if self.base_url else ""
        tuned = f" with {json.dumps(self.extra_body, sort_keys=True)}" if self.extra_body else ""
        return f"{model} on {provider}{at}{tuned}"


class EmbeddingSettings(Shape):
    """The model behind `similar_to`. With no `base_url` it runs on this machine."""

    model: Annotated[Text, WEAKENS] = LOCAL_EMBEDDINGS
    base_url: Annotated[Url | None, WEAKENS] = None
    api_key_env: Annotated[VariableName | None, HARMLESS] = None
