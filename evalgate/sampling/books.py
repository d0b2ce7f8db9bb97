"""A run's books: the ledgers of the trials that are under way, and what all its trials add up to."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from evalgate.common.errors import RunError
from evalgate.record.folder import RunFolder
from evalgate.record.journal import Entry, TrialId
from evalgate.record.trial import Payment, Purpose, Trial
from evalgate.sampling.cost_guard import CostGuard
from evalgate.sampling.rounds import Plan
from evalgate.sampling.sightings import Sightings
from evalgate.sampling.tally import Sample
from evalgate.suite.cases import Case
from evalgate.trial.ledger import Ledger
from evalgate.trial.results import left_out_by_no_judge, with_blanks, with_min_score


class Books:
    """Journals each ledger's entries before its trial next awaits anything, so a killed run loses none."""

    def __init__(self, folder: RunFolder, plans: Iterable[Plan], cost_guard: CostGuard) -> None:
        self.cost_guard, self.sightings = cost_guard, Sightings()
        self._folder, self._plans = folder, {plan.result.name: plan for plan in plans}
        self._open: dict[TrialId, Ledger] = {}
        self._unwritten: dict[TrialId, list[Entry]] = defaultdict(list)
        self._due: set[TrialId] = set()

    def carry_over(self, source: RunFolder) -> None:
        """Load the run that is being resumed. Its trials that ended in an error, or never ended, are reopened."""
        stored: set[TrialId] = set()
        for trial in source.trials():
            stored.add(identity := TrialId(trial.case, trial.trial))
            if trial.status == "error":
                self._open[identity] = Ledger.of(trial)
            else:
                self._book(trial)
                self._count(trial.payments)
        for entry in source.journal():
            if entry.trial not in stored:
                self._open.setdefault(entry.trial, Ledger(entry.trial, entry.purpose)).apply(entry)
        for ledger in self._open.values():
            ledger.cut_off()
            self._count(ledger.payments)

    @property
    def left_open(self) -> dict[TrialId, Purpose]:
        return {identity: ledger.purpose for identity, ledger in self._open.items()}

    def open_entries(self) -> list[Entry]:
        return [entry for ledger in self._open.values() for entry in ledger.entries()]

    def open(self, identity: TrialId, purpose: Purpose) -> Ledger:
        ledger = self._open.setdefault(identity, Ledger(identity, purpose))
        ledger.on_entry = self._enter
        return ledger

    def close(self, trial: Trial) -> None:
        self._folder.add_trial(trial)
        del self._open[identity := TrialId(trial.case, trial.trial)]
        self._unwritten.pop(identity, None)
        self.sightings.add(trial)

    def close_unfinished(self, cases: Mapping[str, Case], *, no_judge: bool) -> None:
        """Store the trials that were under way when the run stopped, since their misses and costs count."""
        trials = [
            _unfinished_trial(ledger, cases[identity.case], no_judge=no_judge)
            for identity, ledger in self._open.items()
            if ledger.payments or any(each.ended or each.turns for each in ledger.tries)
        ]
        for trial in trials:
            self._book(trial)
        for trial in trials:
            self._folder.add_trial(trial)
        self._folder.end_recording()

    def _book(self, trial: Trial) -> None:
        self._plans[trial.case].samples.append(Sample.of(trial))
        self.sightings.add(trial)

    def _count(self, payments: Iterable[Payment]) -> None:
        for payment in payments:
            self.cost_guard.add(payment)

    def _enter(self, entry: Entry) -> None:
        if entry.payment:
            self.cost_guard.add(entry.payment)
        self._unwritten[entry.trial].append(entry)
        if not entry.began:  # a try that has only begun holds nothing to lose
            if not self._due:
                asyncio.get_running_loop().call_soon(self._write_journal)
            self._due.add(entry.trial)

    def _write_journal(self) -> None:
        """Write the pending entries. Most trials have ended by now and been stored whole, so they need none."""
        due, self._due = self._due, set()
        if entries := [entry for identity in due for entry in self._unwritten.pop(identity, ())]:
            with suppress(RunError):  # storing the trial will hit the same error and stop the run
                self._folder.add_entries(entries)


def _unfinished_trial(ledger: Ledger, case: Case, *, no_judge: bool) -> Trial:
    ledger.on_entry = lambda entry: None
    ledger.cut_off()
    left_out = left_out_by_no_judge(case) if no_judge else {}
    results = with_blanks(case, left_out | ledger.tries[-1].scored)
    trial = ledger.trial(with_min_score(case, ledger.standing(results)))
    trial.unfinished = True
    return trial
