"""The score of an output against the evidence, allowing for a step or two of arithmetic."""

import hashlib
import pickle
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cache
from itertools import accumulate, combinations, permutations, product
from typing import NamedTuple

from evalgate.checks.base import Outcome
from evalgate.checks.grounding.agreement import disagreements
from evalgate.checks.grounding.claims import Claim, find_claims, stem, straddles
from evalgate.checks.grounding.evidence import Index, Source, Sources, index
from evalgate.checks.grounding.facts import Fact, find_facts
from evalgate.checks.grounding.records import Record
from evalgate.checks.grounding.statuses import denied_outcomes
from evalgate.common.text import listing, quote
from evalgate.record.reply import Turn

_MAX_CHANCE = Decimal("0.1")  # a sum proves nothing if more than this share of the values near it can be reached too
_NEIGHBOURS = 8  # how far back in the output a sum may reach; half as far ahead
_MAX_TERMS_FOR_TWO_STEPS = 4
_MAX_FACTOR = 100
_MAX_MISSES = 200  # by then the score is settled and the message is full
_HALF_CENT = Decimal("0.005")


def derived(facts: Sequence[Fact], evidence: Sources, known: Iterable[Decimal] = ()) -> set[Decimal]:
    """The values that the evidence does not hold but leads to. `known` are those that were worked out earlier."""
    has_fact = cache(evidence.has_fact)
    numbers = [(fact, has_fact(fact)) for fact in facts if fact.values]
    before: deque[Fact] = deque(maxlen=_NEIGHBOURS)
    values = set(known)
    misses = 0
    for at, (fact, held) in enumerate(numbers):
        if not held and fact.values[0] not in values:
            after = [other for other, is_held in numbers[at + 1 : at + _NEIGHBOURS // 2] if is_held]
            pools = [list(before)[-2:], after, [*before, *after]]
            if fact.kind == "amount" and evidence.operands:
                pools.append([*evidence.operands, *(other for other in before if other.kind != "amount")])
            if not any(_follows(fact, pool) for pool in pools):
                if (misses := misses + 1) == _MAX_MISSES:
                    break
                continue
            values.add(fact.values[0])
        before.append(fact)
    return values


def _follows(fact: Fact, operands: Sequence[Fact]) -> bool:
    """Whether the fact can be worked out from the operands. Only like kinds are added, never a price and a count."""
    value = fact.values[0]
    terms = [operand.values[0] for operand in operands if operand.kind == fact.kind]
    sums = {total for start in range(len(terms)) for total in accumulate(terms[start:])}
    sums.update(result for a, b in combinations(terms, 2) for result in (a + b, abs(a - b)))
    if fact.kind != "amount":
        results = sums | {a * b for a, b in combinations(terms, 2)}
        return value in results if len(terms) == 2 else _singles_out(value, results)

    factors = {factor for operand in operands for factor in _factors(operand)}
    multiples = _scaled(terms, factors)
    shares = _scaled(terms, [1 / factor for factor in factors if factor % 1 == 0])
    if _singles_out(value, sums) or _singles_out(value, sums | multiples | shares):
        return True
    if len(terms) > _MAX_TERMS_FOR_TWO_STEPS:
        return False
    with_extra = {a * factor + b for (a, b), factor in product(permutations(terms, 2), factors)}
    less_paid = {abs(sum(terms) - 2 * paid) for paid in terms}
    return _singles_out(value, _scaled(sums, factors) | with_extra | less_paid)


def _factors(operand: Fact) -> Iterator[Decimal]:
    value = operand.values[0]
    rate = value / 100 if operand.kind == "percent" else value
    if operand.kind == "amount":
        return
    if 0 < rate < 1:
        yield from (rate, 1 - rate, 1 + rate)
    elif 1 < value <= _MAX_FACTOR and value % 1 == 0:
        yield value


def _scaled(values: Iterable[Decimal], factors: Iterable[Decimal]) -> set[Decimal]:
    return {value * factor for value, factor in product(values, factors)}


def _singles_out(value: Decimal, results: set[Decimal]) -> bool:
    """Whether the value is among the results, and they are sparse enough that this is unlikely to be chance."""
    if all(abs(result - value) > _HALF_CENT for result in results):
        return False
    step = 2 * _HALF_CENT if value % 1 else 1
    rivals = sum(value / 2 <= result <= value * 3 / 2 and result % step == 0 for result in results) - 1
    return rivals <= _MAX_CHANCE * value / step


_MAX_CACHED_TURNS = 4096
_MAX_CACHED_BYTES = 16 * 2**20  # of the turns' own text


class _ReadTurn(NamedTuple):
    indexes: list[Index]
    totals: set[Decimal]  # those that the agent worked out in it
    size: int


# Keyed by a digest of the conversation so far, since a check may be scored on a copy in another process.
_cache: dict[bytes, _ReadTurn] = {}


def read_conversation(turns: Sequence[Turn]) -> tuple[Sources, set[Decimal]]:
    """The evidence, and the totals that the agent worked out from it earlier, which the output may repeat."""
    if len(turns) == 1 and not turns[0].reply.messages:  # the output is all that it said
        return Sources(index(_sources(turns[0]))), set()
    indexes: list[Index] = []  # the latest first
    totals: set[Decimal] = set()
    digest = hashlib.sha256()
    for turn in turns:
        sources, said = _sources(turn), [each.text for each in turn.conversation if each.role == "assistant"]
        digest.update(content := pickle.dumps((sources, said)))
        if (read := _cache.get(key := digest.digest())) is None:
            own = index(sources)
            evidence, known = Sources(own + indexes), totals
            for text in said:
                known = derived(find_facts(text), evidence, known)
            read = _ReadTurn(own, known - totals, len(content))
            if len(turns) > 1:
                _remember(key, read)
        indexes[:0] = read.indexes
        totals |= read.totals
    return Sources(indexes), totals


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


_UNSUPPORTED_FACT_CAP = 0.5

# What each piece of content weighs, where a supported word is 1.
_FACT = 2.0
_NEW_KEY_WORD = 4.0
_NEW_WORD = 1.5
_NEW_WORD_AROUND_A_RECORD = 0.5  # no sentence can be made of `{"eta": ...}` without some


def score(output: str, evidence: Sources, totals: set[Decimal], records: Sequence[Record] = ()) -> Outcome:
    """`totals` are those that the agent has already worked out from the evidence."""
    claims = list(find_claims(output))
    stated = [fact for claim in claims for fact in claim.facts]
    sums = derived(stated, evidence, totals)
    distinct = {fact.text: fact for fact in stated}
    facts = {text: evidence.has_fact(fact) or not sums.isdisjoint(fact.values[:1]) for text, fact in distinct.items()}
    known = evidence.stems_among({stem(word) for claim in claims for word in claim.words})
    new = _new_words(claims, known, evidence.records)
    for word in denied_outcomes(output, records):
        new.pop(word, None)
    misses = disagreements(output, records)
    if not (facts or known or new):
        return Outcome(0.0, _disagreeing(misses)) if misses else Outcome(1.0, "no claims")

    share = (_FACT * sum(facts.values()) + len(known)) / (_FACT * len(facts) + len(known) + sum(new.values()))
    if wrong := [text for text, supported in facts.items() if not supported]:
        message = f"expected every fact to be in the evidence\ngot unsupported {_quoted(wrong)}"
        return Outcome(min(share, _UNSUPPORTED_FACT_CAP), message)
    if misses:
        return Outcome(min(share, _UNSUPPORTED_FACT_CAP), _disagreeing(misses))
    if new:
        weightiest = sorted(new, key=new.__getitem__, reverse=True)
        return Outcome(share, f"expected what it states to be in the evidence\ngot unsupported {_quoted(weightiest)}")
    return Outcome(1.0)


def _new_words(claims: Iterable[Claim], known: set[str], records: Sources) -> dict[str, float]:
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


def _disagreeing(misses: Sequence[str]) -> str:
    return "\ngot ".join(["expected it to agree with the record", *misses])


def _quoted(texts: Sequence[str]) -> str:
    return listing([quote(text, 80) for text in texts], 8)
