"""The score of an output against the evidence, and its message."""

from collections.abc import Iterable, Sequence

from evalgate.checks.base import Outcome
from evalgate.checks.grounding.arithmetic import derived
from evalgate.checks.grounding.claims import Claim, find_claims
from evalgate.checks.grounding.evidence import Evidence
from evalgate.checks.grounding.facts import find_facts
from evalgate.checks.grounding.words import stem
from evalgate.common.text import listing, quote

_UNSUPPORTED_FACT_CAP = 0.5

# What each piece of content weighs, where a supported word is 1.
_FACT = 2.0
_PERSONAL_REMARK = 5.0
_NEW_KEY_WORD = 4.0
_NEW_WORD = 1.5
_NEW_WORD_AROUND_A_RECORD = 0.5  # no sentence can be made of `{"eta": ...}` without some


def score(output: str, evidence: Evidence, said_before: str) -> Outcome:
    """`said_before` supports nothing, but may show the working of a total that the output only repeats."""
    claims = list(find_claims(output))
    stated = [fact for claim in claims for fact in claim.facts]
    sums = derived(stated, evidence, derived(find_facts(said_before), evidence))
    distinct = {fact.text: fact for fact in stated}
    facts = {text: evidence.has_fact(fact) or not sums.isdisjoint(fact.values[:1]) for text, fact in distinct.items()}
    known = {stem(word) for claim in claims for word in claim.words} & evidence.stems
    new = _new_words(claims, evidence)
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


def _new_words(claims: Iterable[Claim], evidence: Evidence) -> dict[str, float]:
    """The words that the evidence lacks, each with its weight."""
    weights: dict[str, float] = {}
    for claim in claims:
        new = [word for word in claim.words if stem(word) not in evidence.stems]
        retells_record = evidence.has_records and (claim.facts or len(new) < len(claim.words))
        ordinary = _NEW_WORD_AROUND_A_RECORD if retells_record else _NEW_WORD
        for word in new:
            weights[word] = max(weights.get(word, 0), _NEW_KEY_WORD if word in claim.key_words else ordinary)
        if claim.about_itself and not evidence.has_records:
            weights[claim.about_itself] = _PERSONAL_REMARK
    return weights


def _quoted(texts: Sequence[str]) -> str:
    return listing([quote(text, 80) for text in texts], 8)
