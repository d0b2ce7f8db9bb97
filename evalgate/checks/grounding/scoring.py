"""The score of an output against the evidence, and its message."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from evalgate.checks.base import Outcome
from evalgate.checks.grounding.arithmetic import derived
from evalgate.checks.grounding.claims import Claim, find_claims
from evalgate.checks.grounding.evidence import Evidence
from evalgate.checks.grounding.words import stem, straddles
from evalgate.common.text import listing, quote

_UNSUPPORTED_FACT_CAP = 0.5

# What each piece of content weighs, where a supported word is 1.
_FACT = 2.0
_NEW_KEY_WORD = 4.0
_NEW_WORD = 1.5
_NEW_WORD_AROUND_A_RECORD = 0.5  # no sentence can be made of `{"eta": ...}` without some


def score(output: str, evidence: Evidence, totals: set[Decimal]) -> Outcome:
    """`totals` are those that the agent has already worked out from the evidence."""
    claims = list(find_claims(output))
    stated = [fact for claim in claims for fact in claim.facts]
    sums = derived(stated, evidence, totals)
    distinct = {fact.text: fact for fact in stated}
    facts = {text: evidence.has_fact(fact) or not sums.isdisjoint(fact.values[:1]) for text, fact in distinct.items()}
    known = evidence.stems_among({stem(word) for claim in claims for word in claim.words})
    new = _new_words(claims, known, evidence.records)
    if not (facts or known or new):
        return Outcome(1.0, "no claims")

    share = (_FACT * sum(facts.values()) + len(known)) / (_FACT * len(facts) + len(known) + sum(new.values()))
    if wrong := [text for text, supported in facts.items() if not supported]:
        message = f"expected every fact to be in the evidence\ngot unsupported {_quoted(wrong)}"
        return Outcome(min(share, _UNSUPPORTED_FACT_CAP), message)
    if new:
        weightiest = sorted(new, key=new.__getitem__, reverse=True)
        return Outcome(share, f"expected what it states to be in the evidence\ngot unsupported {_quoted(weightiest)}")
    return Outcome(1.0)


def _new_words(claims: Iterable[Claim], known: set[str], records: Evidence) -> dict[str, float]:
    """The words whose stems are not known, each with its weight."""
    weights: dict[str, float] = {}
    in_records = records.stems_among(known)
    for claim in claims:
        if not (new := [word for at, word in enumerate(claim.words) if _is_new(claim.words, at, known)]):
            continue
        retells_record = not in_records.isdisjoint(map(stem, claim.words)) or any(map(records.has_fact, claim.facts))
        ordinary = _NEW_WORD_AROUND_A_RECORD if retells_record else _NEW_WORD
        for word in new:
            weights[word] = max(weights.get(word, 0), _NEW_KEY_WORD if word in claim.key_words else ordinary)
    return weights


def _is_new(words: Sequence[str], at: int, known: set[str]) -> bool:
    if stem(words[at]) in known:
        return False
    neighbours = words[at - 1 : at + 2 : 2] if at else []
    return not (len(neighbours) == 2 and straddles(words[at], *neighbours) and known.issuperset(map(stem, neighbours)))


def _quoted(texts: Sequence[str]) -> str:
    return listing([quote(text, 80) for text in texts], 8)
