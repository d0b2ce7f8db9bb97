"""The one validator. A reply is a verdict in exactly the form that was asked for, or it is an error."""

import json
import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from evalgate.common.errors import CallError
from evalgate.common.text import quote
from evalgate.judge.question import UNCLEAR
from evalgate.record.reply import Json

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class Verdict(NamedTuple):
    word: str
    score: float
    explanation: str


class _RepeatedKey(Exception):
    pass


def _fault(who: str, reply: str, expected: str) -> CallError:
    return CallError(f"expected {who} to reply with {expected}, got {quote(reply)}")


def read_object(reply: str, who: str) -> Json:
    """A model's whole reply as JSON."""
    fenced = _FENCED.fullmatch(reply.strip())
    try:
        return json.loads(fenced[1] if fenced else reply, object_pairs_hook=_without_repeats)
    except _RepeatedKey:
        raise _fault(who, reply, "each key once") from None
    except (ValueError, RecursionError):
        raise _fault(who, reply, "one JSON object and nothing else") from None


def read_verdict(reply: str, scale: Mapping[str, float]) -> Verdict:
    found, fault = read_object(reply, "the judge"), partial(_fault, "the judge", reply)
    if not isinstance(found, dict) or found.keys() != {"explanation", "verdict"}:
        raise fault("an object of `explanation` and `verdict` alone")
    if not all(isinstance(value, str) for value in found.values()):
        raise fault("text for both `explanation` and `verdict`")

    scores = {UNCLEAR: 0.0, **scale}
    said = found["verdict"]
    # Structured output can return an enum's value in another letter case.
    words = [said] if said in scores else [word for word in scores if word.lower() == said.lower()]
    if len(words) != 1:
        raise fault(f"one of the verdicts {', '.join(scale)}")
    return Verdict(words[0], scores[words[0]], found["explanation"])


def _without_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    if len(found := dict(pairs)) < len(pairs):
        raise _RepeatedKey
    return found
