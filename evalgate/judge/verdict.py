"""The one validator. A reply is a verdict in exactly the form that was asked for, or it is an error."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import NamedTuple

from evalgate.common.errors import CallError
from evalgate.common.reasoning import after_reasoning, without_reasoning
from evalgate.common.text import quote
from evalgate.judge.question import UNCLEAR
from evalgate.record.reply import Json

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_VERDICT_FIELD = re.compile(r"""\bverdict["'*]*\s*[:=]\s*([^,}\n]*)""", re.IGNORECASE)
_REFUSING = re.compile(
    r"\b(no|not|non|never|false|0|bad|poor|wrong)\b|n['\u2019]t\b"
    r"|\b(fail|reject|incorrect|partial|violat|disagree|negative|un(met|safe|faithful|supported|accept|satisf)|irrelev)"
)


class Verdict(NamedTuple):
    word: str
    score: float
    explanation: str


class _RepeatedKey(Exception):
    pass


def _fault(who: str, reply: str, expected: str) -> CallError:
    return CallError(f"expected {who} to reply with {expected}, got {quote(reply)}")


def read_object(reply: str, who: str) -> Json:
    """A model's whole reply as JSON, or all that follows its reasoning."""
    for text in chain([reply], after_reasoning(reply)):
        fenced = _FENCED.fullmatch(text.strip())
        try:
            return json.loads(fenced[1] if fenced else text, object_pairs_hook=_without_repeats)
        except _RepeatedKey:
            raise _fault(who, reply, "each key once") from None
        except (ValueError, RecursionError):
            continue
    raise _fault(who, reply, "one JSON object and nothing else")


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


def refuse_a_second_chance(verdict: Verdict, rejected: Iterable[str], scale: Mapping[str, float]) -> None:
    """Asking again mends a reply's form. It must not overturn one that read as a worse verdict."""
    scores = {UNCLEAR: 0.0, **scale}
    for reply in rejected:
        answer = without_reasoning(reply)
        said = _plain(" ".join(_VERDICT_FIELD.findall(answer)) or answer)
        named = []
        for word in sorted(scores, key=len, reverse=True):  # `approximately_equal` does not name `equal`
            said, times = re.subn(rf"(?<!\w){re.escape(_plain(word))}", " ", said)
            named += [scores[word]] * times
        if _REFUSING.search(said):
            named.append(min(scale.values()))
        if verdict.score > min(named, default=1):
            raise CallError(
                f"the judge said `{verdict.word}` only when it was asked again, after a reply that was off the schema "
                f"and reads as a worse verdict: {quote(answer)}; use a judge that keeps to the schema"
            )


def _plain(text: str) -> str:
    return re.sub("[_-]", " ", text.lower())


def _without_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    if len(found := dict(pairs)) < len(pairs):
        raise _RepeatedKey
    return found
