import asyncio

import pytest

from evalgate.common.errors import CallError, RunError, UsageError
from evalgate.judge import embeddings
from evalgate.judge.embeddings import Embedder
from evalgate.judge.settings import EmbeddingSettings
from support.model_server import ModelServer, Raw, best_verdict, failure


def similarity(a, b, respond=best_verdict, **environ):
    async def measure(url):
        async with Embedder(EmbeddingSettings(model="letters", base_url=url), environ) as embedder:
            return await embedder.similarity(a, b)

    with ModelServer(respond) as server:
        return asyncio.run(measure(f"{server.url}/v1"))


def vectors(*each):
    return lambda _: Raw(body={"data": [{"index": index, "embedding": vector} for index, vector in enumerate(each)]})


@pytest.mark.parametrize(("a", "b", "cosine"), [("ab", "ba", 1), ("a", "b", 0), ("ab", "ac", 0.5), (" ", "a", 0)])
def test_similarity_is_the_cosine(a, b, cosine):
    assert similarity(a, b) == pytest.approx(cosine)


def test_opposite_directions_score_zero():
    assert similarity("a", "b", vectors([1, 0], [-1, 0])) == 0


@pytest.mark.parametrize(
    "second", [[0, 0], [float("nan"), 1], [float("inf"), 1], [10**400, 1], [1], [], ["1", "0"], "AACAPw==", None]
)
def test_an_unusable_embedding_is_an_error(second):
    with pytest.raises(CallError, match="embedding"):
        similarity("a", "b", vectors([1, 0], second))


def test_an_index_of_zero_may_be_left_out():
    reply = Raw(body={"data": [{"index": 1, "embedding": [1, 0]}, {"embedding": [1, 0]}]})
    assert similarity("a", "b", lambda _: reply) == 1


def test_a_missing_embedding_is_an_error():
    with pytest.raises(CallError, match="an embedding for each text"):
        similarity("a", "b", vectors([1, 0]))


def test_a_passing_fault_is_retried_and_a_bad_key_stops_the_run():
    replies = iter([failure(503), ""])
    assert similarity("a", "a", lambda _: next(replies)) == 1
    with pytest.raises(RunError, match=r"embeddings model \(letters\).*key was rejected"):
        similarity("a", "a", lambda _: failure(401), OPENAI_API_KEY="an-old-key-0123")
    with pytest.raises(RunError, match=r"embeddings model \(letters\).*OPENAI_API_KEY is not set"):
        similarity("a", "a", lambda _: failure(401))


def test_what_is_missing_is_named_before_any_call(monkeypatch):
    with pytest.raises(UsageError, match="OPENAI_API_KEY is not set; `similar_to` needs it"):
        Embedder(EmbeddingSettings(model="m", base_url="https://127.0.0.1:9/v1"), {})
    monkeypatch.setattr(embeddings, "find_spec", lambda _: None)
    with pytest.raises(UsageError, match="`embeddings` extra"):
        Embedder(None, {})
