"""Which stated numbers follow from supported ones by a step or two of arithmetic."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cache
from itertools import accumulate, combinations, permutations, product

from evalgate.checks.grounding.evidence import Evidence
from evalgate.checks.grounding.facts import Fact

_MAX_CHANCE = Decimal("0.1")  # a sum proves nothing if more than this share of the values near it can be reached too
_NEIGHBOURS = 8  # how far back in the output a sum may reach; half as far ahead
_MAX_TERMS_FOR_TWO_STEPS = 4
_MAX_FACTOR = 100
_MAX_MISSES = 200  # by then the score is settled and the message is full
_HALF_CENT = Decimal("0.005")


def derived(facts: Sequence[Fact], evidence: Evidence, known: Iterable[Decimal] = ()) -> set[Decimal]:
    """The values that the evidence does not hold but leads to. `known` are those that were worked out earlier."""
    has_fact = cache(evidence.has_fact)
    numbers = [(fact, has_fact(fact)) for fact in facts if fact.values]
    before: deque[Fact] = deque(maxlen=_NEIGHBOURS)
    values = set(known)
    misses = 0
    for index, (fact, held) in enumerate(numbers):
        if not held and fact.values[0] not in values:
            after = [other for other, is_held in numbers[index + 1 : index + _NEIGHBOURS // 2] if is_held]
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
