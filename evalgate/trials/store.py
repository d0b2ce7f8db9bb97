"""Stores a run's trials as they end, and journals those that are under way."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from evalgate.common.errors import RunError
from evalgate.providers.billing import CostGuard
from evalgate.record.folder import RunFolder
from evalgate.record.journal import Entry, Paid, TrialId
from evalgate.record.trial import Payment, Purpose, Trial
from evalgate.scoring.results import left_out_by_no_judge, with_blanks, with_min_score
from evalgate.suite.cases import Case
from evalgate.suite.rules import CalledTools
from evalgate.trials.ledger import Ledger
from evalgate.trials.rounds import Plan
from evalgate.trials.tally import Sample


@dataclass
class Sightings:
    models: set[str] = field(default_factory=set)
    tools: CalledTools = field(default_factory=CalledTools)
    unrecorded: set[str] = field(default_factory=set)  # the cases in which the model repeated a secret

    def add(self, trial: Trial) -> None:
        for turn in (turn for each in (*trial.earlier, trial) for turn in each.turns):
            self.models.update(filter(None, [turn.reply.model, *turn.reply.usage_by_model]))
            self.tools.add(turn.reply.tool_calls)
        self.tools.add_offered(trial)
        if trial.traffic:
            self.unrecorded.update([trial.case] if trial.traffic.repeats_a_secret else ())


class TrialStore:
    """Writes what the trials have added at every turn of the event loop, so a killed run loses none of it."""

    def __init__(self, folder: RunFolder, plans: Iterable[Plan], cost_guard: CostGuard) -> None:
        self.cost_guard, self.sightings = cost_guard, Sightings()
        self._folder, self._plans = folder, {plan.result.name: plan for plan in plans}
        self._open: dict[TrialId, Ledger] = {}
        self._entries: list[Entry] = []  # those that the journal lacks
        self._ended: list[Trial] = []  # trials that are yet to be stored
        self._write_failure: Exception | None = None

    def carry_over(self, source: RunFolder) -> None:
        """Load the run that is being resumed. Its trials that ended in an error, or never ended, are reopened."""
        stored: set[TrialId] = set()
        for trial in source.trials():
            stored.add(identity := TrialId(trial.case, trial.trial))
            if not self.is_finished(trial):
                self._open[identity] = Ledger.of(trial)
            else:
                self._count(trial)
                self._add_up(trial.payments)
        for entry in source.journal():
            if entry.trial not in stored:
                self._open.setdefault(entry.trial, Ledger(entry.trial, entry.purpose)).add(entry.step)
        self._open = {identity: ledger for identity, ledger in self._open.items() if ledger.has_content}
        for ledger in self._open.values():
            ledger.cut_off()
            self._add_up(ledger.payments)

    def is_finished(self, trial: Trial) -> bool:
        """Whether a stored trial has a result for each of the checks that its case has now."""
        return trial.status != "error" and len(trial.checks) == len(self._plans[trial.case].result.check_fingerprints)

    @property
    def left_open(self) -> dict[TrialId, Purpose]:
        return {identity: ledger.purpose for identity, ledger in self._open.items()}

    def open_entries(self) -> list[Entry]:
        return [entry for ledger in self._open.values() for entry in ledger.entries()]

    def open(self, identity: TrialId, purpose: Purpose) -> Ledger:
        self.raise_if_stopped()
        ledger = self._open.setdefault(identity, Ledger(identity, purpose))
        ledger.on_entry = self._journal
        return ledger

    def close(self, identity: TrialId, trial: Trial) -> None:
        del self._open[identity]
        self._write_soon()
        self._ended.append(trial)
        self.sightings.add(trial)

    def raise_if_stopped(self) -> None:
        """The run stops once a trial could not be stored, or it is over `max_cost_usd`."""
        if self._write_failure:
            raise self._write_failure
        self.cost_guard.enforce()

    def close_unfinished(self, cases: Mapping[str, Case], *, no_judge: bool) -> None:
        """Store the trials that were under way when the run stopped, since their misses and costs count."""
        trials = [
            _unfinished_trial(ledger, cases[identity.case], no_judge=no_judge)
            for identity, ledger in self._open.items()
            if ledger.has_content
        ]
        for trial in trials:
            self._count(trial)
        self._write()
        if self._write_failure:
            raise RunError(str(self._write_failure))  # which leaves the journal for `--resume`
        self._folder.add_trials(trials)
        self._folder.end_recording()

    def _count(self, trial: Trial) -> None:
        self._plans[trial.case].samples.append(Sample.of(trial))
        self.sightings.add(trial)

    def _add_up(self, payments: Iterable[Payment]) -> None:
        for payment in payments:
            self.cost_guard.add(payment)

    def _journal(self, entry: Entry) -> None:
        if isinstance(entry.step, Paid):
            self.cost_guard.add(entry.step.payment)
        self._write_soon()
        self._entries.append(entry)

    def _write_soon(self) -> None:
        if not (self._entries or self._ended):
            asyncio.get_running_loop().call_soon(self._write)

    def _write(self) -> None:
        """Store the trials that have ended, and journal the changes to any that are not stored."""
        entries, ended, self._entries, self._ended = self._entries, self._ended, [], []
        try:
            self._folder.add_trials(ended)
            entries = [entry for entry in entries if entry.trial in self._open]
        except Exception as error:  # the event loop would only log it
            self._write_failure = self._write_failure or error
        with suppress(RunError):  # the trials can still be stored, and the run stops if they cannot
            self._folder.add_entries(entries)


def _unfinished_trial(ledger: Ledger, case: Case, *, no_judge: bool) -> Trial:
    ledger.on_entry = lambda entry: None
    ledger.cut_off()
    left_out = left_out_by_no_judge(case) if no_judge else {}
    results = with_blanks(case, left_out | ledger.tries[-1].scored)
    trial = ledger.trial(with_min_score(case, ledger.standing(results)))
    trial.unfinished = True
    return trial
