"""Which further trials a run makes, once it has seen the results so far."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from evalgate.baseline.evidence import ENOUGH
from evalgate.baseline.regression import wants_rerun
from evalgate.record.run import CaseResult
from evalgate.record.trial import Purpose


class Order(NamedTuple):
    """One more trial of a case."""

    case: str
    purpose: Purpose


class Sampler(Protocol):
    def next_round(self, cases: Sequence[CaseResult], can_rerun: Container[str]) -> Sequence[Order]:
        """The trials to make next, of the cases named in `can_rerun`. None ends the run."""


@dataclass
class RerunSampler:
    """Reruns a case until it is cleared or confirmed as changed. A base run also tops up short histories."""

    base: bool

    def next_round(self, cases: Sequence[CaseResult], can_rerun: Container[str]) -> list[Order]:
        return [
            Order(case.name, self._purpose(case))
            for case in cases
            if (self.base or case.baseline) and case.name in can_rerun and case.status in ("pass", "fail")
            if wants_rerun(case.baseline, case.outcomes, case.reruns, base=self.base)
        ]

    def _purpose(self, case: CaseResult) -> Purpose:
        known = len(case.outcomes + case.reruns + (case.baseline.outcomes if case.baseline else ""))
        return "top_up" if self.base and known < ENOUGH else "confirm"
