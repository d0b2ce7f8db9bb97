"""The score of an output against the evidence, and its message."""

from evalgate.checks.base import Outcome
from evalgate.checks.grounding.claims import find_claims
from evalgate.checks.grounding.evidence import Evidence
from evalgate.text import listing, quote

UNSUPPORTED_FACT_CAP = 0.5


def score(output: str, evidence: Evidence, at_least: float) -> Outcome:
    claims = list(find_claims(output))
    facts = {fact.text: evidence.has_fact(fact) for claim in claims for fact in claim.facts}
    words = {word: evidence.has_word(word) for claim in claims for word in claim.words}
    if not facts and not words:
        return Outcome(1.0, "no claims")
    share = (sum(facts.values()) + sum(words.values())) / (len(facts) + len(words))
    if missing := [quote(text, 60) for text, found in facts.items() if not found]:
        message = f"expected every fact to be in the evidence, got unsupported {listing(missing)}"
        return Outcome(min(share, UNSUPPORTED_FACT_CAP), message)
    missing = [quote(text, 60) for text, found in words.items() if not found]
    message = f"expected {at_least:.0%} of the content to be in the evidence, got unsupported {listing(missing)}"
    return Outcome(share, message if missing else "")
