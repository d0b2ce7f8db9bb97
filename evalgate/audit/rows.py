"""Proves a fix on every row of a dataset, since the rows share the `expect` that it would go into."""

from dataclasses import dataclass, field
from functools import cached_property

from evalgate.record.folder import StoredRun
from evalgate.record.run import Fingerprint
from evalgate.scaffold.trying import passes, weakens, with_added
from evalgate.scoring.services import Services
from evalgate.suite.cases import Case
from evalgate.suite.loader import load_suite


@dataclass
class Rows:
    stored: StoredRun
    services: Services
    _proved: dict[tuple[object, str, int | None], bool] = field(default_factory=dict)

    async def keep(self, case: Case, fix: str, turn: int | None) -> bool:
        """Whether the passing trials of all the case's rows would still pass. True for a case that is no row."""
        if case.where.file == case.places.file:
            return True
        template = case.places.of()[:2]
        if (key := (template, fix, turn)) not in self._proved:
            self._proved[key] = True
            for row in (each for each in self._cases if each.places.of()[:2] == template):
                if not await self._keeps(row, fix, turn):
                    self._proved[key] = False
                    break
        return self._proved[key]

    @cached_property
    def _cases(self) -> list[Case]:
        """The whole suite, as the audit may be of some rows only."""
        return list(load_suite(self.services.config.path, drafting=True).cases)

    @cached_property
    def _inputs(self) -> dict[str, str]:
        return {each.name: Fingerprint.parse(each.fingerprint).input for each in self.stored.run.cases}

    async def _keeps(self, row: Case, fix: str, turn: int | None) -> bool:
        free = row.with_checks([each for each in row.checks if not each[1].needs])
        fixed = with_added(free, fix, self.services, turn)
        if not fixed or self._inputs.get(row.name) != row.fingerprint() or weakens(row, fix, self.services, turn):
            return False
        for turns in (each.turns for each in self.stored.folder.trials_of(row.name) if each.turns and not each.error):
            if await passes(free, turns, self.services) and not await passes(fixed, turns, self.services):
                return False
        return True
