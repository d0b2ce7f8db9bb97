"""How well a judge's verdicts agree with labels."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

Z_95 = 1.959964


class Rate(NamedTuple):
    hits: int
    of: int

    @property
    def value(self) -> float | None:
        return self.hits / self.of if self.of else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval, which stays honest at 0 and at 1."""
        if not self.of:
            return None
        middle = self.hits + Z_95**2 / 2
        spread = Z_95 * math.sqrt(self.hits * (self.of - self.hits) / self.of + Z_95**2 / 4)
        total = self.of + Z_95**2
        return max(0.0, (middle - spread) / total), min(1.0, (middle + spread) / total)


@dataclass(frozen=True)
class Agreement:
    """A row that got no verdict stays in every total, and agrees with nothing."""

    agreed: Rate
    false_passes: Rate  # of the rows labelled fail
    false_fails: Rate  # of the rows labelled pass
    kappa: float | None  # Cohen's; None unless the labels hold both kinds
    errors: int


def measure(rows: Sequence[tuple[bool, bool | None]]) -> Agreement:
    """Each row is whether it should pass, and whether the judge passed it (None for an error)."""
    cells, total = Counter(rows), len(rows)
    labelled, judged = Counter(label for label, _ in rows), Counter(passed for _, passed in rows)
    agreed = cells[True, True] + cells[False, False]
    by_chance = (labelled[True] * judged[True] + labelled[False] * judged[False]) / total
    return Agreement(
        agreed=Rate(agreed, total),
        false_passes=Rate(cells[False, True], labelled[False]),
        false_fails=Rate(cells[True, False], labelled[True]),
        kappa=(agreed - by_chance) / (total - by_chance) if len(labelled) == 2 else None,
        errors=judged[None],
    )
