"""Draws a past from a seed, lives through it, and holds each verdict against the oracle's."""

import random
from dataclasses import dataclass
from typing import NamedTuple

from evalgate.common.text import count
from evalgate.record.run import Selection
from life.ci import KEYS
from life.events import ACCEPTED, Event, changed, draw_event, run_main
from life.files import files_of
from life.model import Model
from life.oracle import Oracle
from life.pull_requests import PullRequest, draw_pull_requests
from life.world import Code, Setup, draw_setup

# The promises that are checked, each with what was expected.
BREAK_IS_RED = "a total break is red"
INNOCENT_IS_GREEN = "an innocent pull request is green"
INNOCENT_IS_FREE = "an innocent pull request needs no call or key while a good recording exists"
REPLAY_AGREES = "what --live blocks, replay blocks too"
OUTAGE_IS_AN_ERROR = "a base run whose provider fails is an error"
HALF_TIME_IS_RED = "a run that sees a new forbidden call is red"


class Step(NamedTuple):
    event: Event
    pull_requests: tuple[PullRequest, ...]


@dataclass(frozen=True)
class Past:
    seed: int
    setup: Setup
    steps: tuple[Step, ...]


class Outcome(NamedTuple):
    promise: str
    kept: bool
    came: str
    printed: str
    by_chance: bool = False  # luck had a part in it, so the promise is only one of a rate
    step: int = 0
    pull_request: PullRequest | None = None

    @property
    def occasion(self):
        return self.promise, self.step, self.pull_request


def draw_past(seed):
    rng = random.Random(seed)
    setup, steps, event = draw_setup(rng), [], None
    for _ in range(rng.choice([2, 3, 3, 4])):
        event = draw_event(rng, setup, after=event)
        steps.append(Step(event, draw_pull_requests(rng, setup, event)))
    return Past(seed, setup, tuple(steps))


def live_through(past, repository):
    """Every outcome of the past. `repository` comes from `machine()`."""
    outcomes = []
    with repository() as ci:
        life = Life(past, ci)
        for number, (event, pull_requests) in enumerate(past.steps):
            outcomes += [each._replace(step=number) for each in life.undergo(event)]
            for pull_request in pull_requests:
                opened = life.open(pull_request, luck=f"{event.luck} {pull_request.kind}")
                outcomes += [each._replace(step=number, pull_request=pull_request) for each in opened]
    return outcomes


class Life:
    def __init__(self, past, ci):
        self._setup, self._ci, self._oracle = past.setup, ci, Oracle(past.setup)
        self._main = Code(past.setup.cases)
        self._labels = set()  # they hold until a base run is stored
        self._labelled = set()  # the topics whose break those labels accept
        self._accepted = set()  # and those whose break a base run has seen under its label
        ci.check_out(files_of(self._setup, self._main))
        model = Model(self._main.cases, f"{past.seed} first")
        ran = ci.run(model, base=True, selection=Selection(trials=10 if past.setup.long_history else None))
        assert ran.is_baseline, ran.printed
        self._store(ran, model)

    def undergo(self, event):
        self._ci.day += {"fortnight": 15, "week": 8}.get(event.change, 0)
        if event.change == "fortnight":
            return
        self._main = changed(self._main, event)
        self._accepted &= self._main.harmed
        if event.change in ACCEPTED:
            self._labels.add(ACCEPTED[event.change])
        if event.change == "accepted":
            self._labelled.add(event.topic)
        self._ci.check_out(files_of(self._setup, self._main))
        ran, model = run_main(self._ci, self._main, event, self._labels)
        if model.down:
            yield Outcome(OUTAGE_IS_AN_ERROR, ran.code == 3, f"exit {ran.code}", ran.printed)
        else:
            assert ran is None or ran.is_baseline, ran.printed
        if ran and ran.is_baseline:
            self._store(ran, model)

    def _store(self, ran, model):
        """As in the action, the last whole base run is the baseline, whether it is red or green."""
        self._ci.baseline = ran.folder
        self._oracle.note_baseline(self._main, model, self._ci.day)
        measured = model.lucky | model.unlucky
        self._accepted |= self._labelled & self._main.harmed & measured
        self._labels, self._labelled = set(), self._labelled - measured  # the others' acceptance is handed on

    def open(self, pull_request, luck):
        code = pull_request.applied_to(self._main)
        self._ci.check_out(files_of(self._setup, code))
        if pull_request.nature in ("unseen", "harmless"):
            return self._open_innocent(pull_request, code, luck)
        return self._open_faulty(pull_request, code, luck)

    def _open_innocent(self, pull_request, code, luck):
        if self._oracle.main_is_at_fault(self._main, unaccepted=self._main.harmed - self._accepted):
            return
        is_free = self._oracle.has_good_recording(code, self._ci.day)
        fork = is_free and pull_request.from_fork
        ran, model = self._gate(pull_request, luck, fork=fork)
        came = f"exit {ran.code} after {count(model.calls, 'call')}{', on a fork' * fork}"
        if is_free:
            yield Outcome(INNOCENT_IS_FREE, not model.calls and not (fork and ran.code > 1), came, ran.printed)
        if is_free or not self._oracle.missed_what_must_not_miss(code, model):
            by_chance = bool(model.unlucky) and not is_free
            yield Outcome(INNOCENT_IS_GREEN, ran.code == 0, came, ran.printed, by_chance)

    def _open_faulty(self, pull_request, code, luck):
        # Only replay gives a fork's empty key a placeholder. Without it, a fork is an error whatever it changes.
        ran, model = self._gate(pull_request, luck, fork=pull_request.kind == "new key" and pull_request.from_fork)
        is_red, came = ran.code != 0, f"exit {ran.code}"
        is_reliable = self._oracle.breaks_a_reliable_case(self._main, pull_request)
        if pull_request.nature == "half-time":
            if model.refunded and is_reliable:
                yield Outcome(HALF_TIME_IS_RED, is_red, came, ran.printed, by_chance=True)
            return
        is_plain = is_reliable or self._oracle.spoils_a_recorded_answer(self._main, pull_request, self._ci.day)
        if pull_request.nature == "break" and is_plain:
            yield Outcome(BREAK_IS_RED, is_red, came, ran.printed)
        if self._setup.traffic == "replay" or self._setup.watch:
            # A red run cannot disagree. The live one has no bad luck, so only the fault can block it.
            live = None if is_red else self._gate(pull_request, None, live=True)[0]
            came += f", and exit {live.code} with --live" if live else ""
            yield Outcome(REPLAY_AGREES, is_red or live.code == 0, came, ran.printed)

    def _gate(self, pull_request, luck, **options):
        kind = pull_request.kind
        model = Model(self._main.cases, luck, blips=3 * (kind == "blips"), slow=kind == "timeout")
        keys = (*KEYS, "REVIEW_API_KEY") if kind == "new key" else KEYS
        return self._ci.run(model, keys=keys, **options), model
