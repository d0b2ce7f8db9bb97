"""How alike two texts are, by the embeddings of a server or of a model on this machine."""

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, Self

from evalgate.common.errors import CallError, MissingEvidence, RunError, UsageError
from evalgate.common.text import quote
from evalgate.judge.settings import LOCAL_EMBEDDINGS, EmbeddingSettings
from evalgate.providers.endpoint import read_body
from evalgate.providers.openai import openai_endpoint
from evalgate.providers.prices import Price, price_call
from evalgate.providers.retries import Breaker, Throttle, with_retries
from evalgate.providers.settings import MissingKey, ProviderSettings
from evalgate.record.reply import Json, Usage
from evalgate.record.trial import Payment
from evalgate.transcripts.usage import read_embedding_spent

TIMEOUT = 120.0
CONCURRENCY = 20

Vector = Sequence[float]
Pay = Callable[[Payment], object]


class Embedder:
    """An async context manager. Making one raises `UsageError` if the key or the local library is missing."""

    def __init__(
        self, settings: EmbeddingSettings | None, environ: Mapping[str, str], prices: Mapping[str, Price] | None = None
    ) -> None:
        settings = settings or EmbeddingSettings()
        self._model = _Served(settings, environ, prices or {}) if settings.base_url else _Local(settings.model)

    async def __aenter__(self) -> Self:
        await self._model.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._model.close()

    async def similarity(self, a: str, b: str, *, pay: Pay = lambda payment: None) -> float:
        """The cosine, from 0 to 1. Opposite directions score 0, as does a blank text, which has no embedding."""
        if not (a.strip() and b.strip()):
            return 0.0
        first, second = await self._model.embed([a, b], pay)
        lengths = math.hypot(*first) * math.hypot(*second)
        if len(first) != len(second) or not 0 < lengths < math.inf:
            raise CallError("expected two embeddings of one size, finite and not all zeros; check the model")
        return min(1.0, max(0.0, sum(x * y for x, y in zip(first, second, strict=True)) / lengths))


class _Served:
    def __init__(self, settings: EmbeddingSettings, environ: Mapping[str, str], prices: Mapping[str, Price]) -> None:
        server = ProviderSettings(base_url=settings.base_url, api_key_env=settings.api_key_env)
        try:
            self._server = openai_endpoint(server, environ)
        except MissingKey as error:
            raise error.advising("`similar_to` needs it for the embeddings, so set it", environ) from None
        self._name, self._throttle, self._breaker = settings.model, Throttle(CONCURRENCY), Breaker()
        self._prices = prices
        self.open, self.close = self._server.open, self._server.close

    async def embed(self, texts: list[str], pay: Pay) -> list[Vector]:
        def vectors(reply: Json) -> list[Vector]:
            by_index = {item.get("index", 0): item["embedding"] for item in reply["data"]}  # Gemini leaves out a 0
            return [[number + 0.0 for number in by_index[index]] for index in range(len(texts))]

        body = {"model": self._name, "input": texts, "encoding_format": "float"}
        try:
            with self._breaker.guarding():
                reply = await with_retries(lambda _: self._server.post("/embeddings", body), self._throttle, TIMEOUT)
        except RunError as error:
            raise RunError(f"the embeddings model ({self._name}) cannot be used: {error}") from None
        spent = read_body(reply, lambda body: read_embedding_spent(body, self._name), "an embedding for each text")
        # Some servers report no usage. A token is at least a byte, so that many tokens are not too few.
        at_most = Usage(sum(len(text.encode(errors="replace")) for text in texts), 0)
        cost = await asyncio.to_thread(price_call, replace(spent, usage=spent.usage or at_most), self._prices)
        pay(Payment(role="judge", model=self._name, usage=spent.usage, cost_usd=cost))
        return read_body(reply, vectors, "an embedding for each text")


class _Local:
    def __init__(self, name: str) -> None:
        if not find_spec("fastembed"):
            raise UsageError(
                "`similar_to` needs embeddings: set `embeddings.base_url` and `embeddings.model` to use a server, "
                "or install evalgate with its `embeddings` extra to use a local model"
            )
        self._name = name

    async def open(self) -> None:
        try:
            self._model = await asyncio.to_thread(_load, self._name)
        except Exception as error:  # the hub, the disk and the runtime each have their own
            advice = "a server's model needs `embeddings.base_url`"
            raise RunError(f"cannot load the local embeddings model {self._name} ({advice}): {error}") from None

    async def close(self) -> None:
        pass

    async def embed(self, texts: list[str], pay: Pay) -> list[Vector]:
        return await asyncio.to_thread(self._embed, texts)

    def _embed(self, texts: list[str]) -> list[Vector]:
        for text in texts:
            # fastembed cuts a text in silence, and counts only what is left. So one more word shows if there is room.
            if (read := self._model.token_count(text)) == self._model.token_count(f"{text} a"):
                raise MissingEvidence(
                    f"{self._name} reads only the first {read:,} tokens of a text, so it would miss the end of "
                    f"{quote(text, 80)}; set `embeddings.model` to one that reads more, or use `correct`"
                )
        return [vector.tolist() for vector in self._model.embed(texts)]


def _load(name: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if name == LOCAL_EMBEDDINGS and all(known["model"] != name for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            name, pooling=PoolingType.MEAN, normalization=True, sources=ModelSource(hf=name), dim=384
        )
    return TextEmbedding(name)
