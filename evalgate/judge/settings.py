"""The config's `judge:` and `embeddings:` mappings."""

import hashlib
import json
from typing import Annotated

from evalgate.common.shapes import HARMLESS, WEAKENS, Count, Shape, Text
from evalgate.providers.settings import ProviderSettings, Url, VariableName

LOCAL_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"


class JudgeSettings(ProviderSettings):
    """Where the judge is served, and its limits."""

    max_bytes: Annotated[Count, HARMLESS] = 262_144

    def name(self, model: str) -> str:
        """For reports. The user's own function may call any model, or none."""
        return model if isinstance(self.provider, str) else self.provider.python

    def identity(self, model: str) -> str:
        """All that makes this one judge and not another, in words. Limits and the key are no part of it."""
        provider = self.provider if isinstance(self.provider, str) else self.provider.python
        at = f" at {self.base_url}" if self.base_url else ""
        tuned = f" with {json.dumps(self.extra_body, sort_keys=True)}" if self.extra_body else ""
        return f"{model} on {provider}{at}{tuned}{self._headers_in_words()}"

    def _headers_in_words(self) -> str:
        """Their values are kept out of the record."""
        digest = hashlib.sha256(json.dumps(self.headers, sort_keys=True).encode()).hexdigest()
        return f" and the headers {', '.join(sorted(self.headers))} ({digest[:12]})" if self.headers else ""


class EmbeddingSettings(Shape):
    """The model behind `similar_to`. With no `base_url` it runs on this machine."""

    model: Annotated[Text, WEAKENS] = LOCAL_EMBEDDINGS
    base_url: Annotated[Url | None, WEAKENS] = None
    api_key_env: Annotated[VariableName | None, HARMLESS] = None
