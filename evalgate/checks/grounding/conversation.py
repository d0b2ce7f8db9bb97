"""The evidence of a conversation. Each turn is read once, though the checks of every later turn draw on it."""

import hashlib
import pickle
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from evalgate.checks.grounding.arithmetic import derived
from evalgate.checks.grounding.evidence import Evidence, Index, Source, index
from evalgate.checks.grounding.facts import find_facts
from evalgate.record.reply import Turn

_MAX_CACHED_TURNS = 4096
_MAX_CACHED_BYTES = 16 * 2**20  # of the turns' own text


class _ReadTurn(NamedTuple):
    indexes: list[Index]
    totals: set[Decimal]  # those that the agent worked out in it
    size: int


# Keyed by a digest of the conversation so far, since a check may be scored on a copy in another process.
_cache: dict[bytes, _ReadTurn] = {}


def read_conversation(turns: Sequence[Turn]) -> tuple[Evidence, set[Decimal]]:
    """The evidence, and the totals that the agent worked out from it earlier, which the output may repeat."""
    if len(turns) == 1 and not turns[0].reply.messages:  # the output is all that it said
        return Evidence(index(_sources(turns[0]))), set()
    indexes: list[Index] = []  # the latest first
    totals: set[Decimal] = set()
    digest = hashlib.sha256()
    for turn in turns:
        sources, said = _sources(turn), [each.text for each in turn.conversation if each.role == "assistant"]
        digest.update(content := pickle.dumps((sources, said)))
        if (read := _cache.get(key := digest.digest())) is None:
            own = index(sources)
            evidence, known = Evidence(own + indexes), totals
            for text in said:
                known = derived(find_facts(text), evidence, known)
            read = _ReadTurn(own, known - totals, len(content))
            if len(turns) > 1:
                _remember(key, read)
        indexes[:0] = read.indexes
        totals |= read.totals
    return Evidence(indexes), totals


def _sources(turn: Turn) -> list[Source]:
    """Tool results, context and the user's side. Nothing that the agent wrote can support it."""
    sources: list[Source] = [(passage, None) for passage in turn.reply.context or ()]
    for call in turn.reply.tool_calls or ():
        # `{"ok": true}` means nothing without the name of the tool that said it.
        sources.append((call.result, call.name if call.result and call.status == "ok" else None))
    for message in [turn.prompt, *turn.reply.messages]:
        if message and message.role == "user":
            sources += [(message.text, None), *((file.data, None) for file in message.attachments if not file.is_image)]
    return sources


def _remember(key: bytes, read: _ReadTurn) -> None:
    cached = list(_cache.values())
    if len(cached) >= _MAX_CACHED_TURNS or sum(each.size for each in cached) + read.size > _MAX_CACHED_BYTES:
        _cache.clear()
    _cache[key] = read
