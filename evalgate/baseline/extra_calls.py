"""Under `no_extra_calls`, asking for a call also allows it, so a further `tools_used` entry is not stricter."""

from collections.abc import Iterator, Sequence

from evalgate.baseline.successors import CaseEdit, TurnChecks
from evalgate.checks.base import Check
from evalgate.checks.entries import Wanted
from evalgate.checks.pairing import Pairing
from evalgate.checks.subset import Fit
from evalgate.checks.tool_guardrails import NoExtraCalls


def guards(edit: CaseEdit) -> Iterator[tuple[NoExtraCalls, list[Check], list[Check]]]:
    """Each `no_extra_calls` of the old case, with the old and the new checks that it can see."""
    for turn, check in edit.old_checks:
        for part in check.parts():
            if isinstance(part, NoExtraCalls):
                yield part, _peers(edit.old_checks, turn), _peers(edit.new_checks, turn)


def first_to_allow_more(guard: NoExtraCalls, old: Sequence[Check], new: Sequence[Check]) -> Check | None:
    offers, pairing = [each for check in old for each in _allowances(guard, check)], Pairing()
    for check in new:
        for allowance in _allowances(guard, check):
            if not pairing.claim([index for index, offer in enumerate(offers) if _within(guard, allowance, offer)]):
                return check
    return None


def _peers(checks: TurnChecks, turn: int | None) -> list[Check]:
    return [check for its_turn, check in checks if turn is None or its_turn in (turn, None)]


def _allowances(guard: NoExtraCalls, check: Check) -> Sequence[Wanted | Check]:
    """An `any_of` is one allowance, since it lets through the calls of only one of its alternatives."""
    entries = [entry for entry in guard.allowed([check]) if entry.calls_needed]
    return [check] if entries and check.alternatives else entries


def _within(guard: NoExtraCalls, new: Wanted | Check, old: Wanted | Check) -> bool:
    if isinstance(old, Wanted):
        return isinstance(new, Wanted) and new.calls_needed <= old.calls_needed and new.narrows(old, Fit.YES)
    return isinstance(new, Check) and all(
        any(first_to_allow_more(guard, before, now) is None for before in old.alternatives) for now in new.alternatives
    )
