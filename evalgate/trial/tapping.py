"""Gives each try a tap, and enters what it heard in the trial's ledger and in the run's recording."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from uuid import uuid4

from evalgate.common.errors import RunError
from evalgate.common.masking import Masker
from evalgate.providers.prices import Price
from evalgate.record.journal import TrialId
from evalgate.record.traffic import RunTraffic
from evalgate.suite.cases import Case
from evalgate.traffic.credentials import key_variables
from evalgate.traffic.playback import Playback
from evalgate.traffic.recording import Recorder, Recording
from evalgate.traffic.switchboard import Switchboard
from evalgate.traffic.tap import Tap
from evalgate.traffic.tape import Tape
from evalgate.trial.baseline_trials import BaselineTrials
from evalgate.trial.ledger import Ledger
from evalgate.trial.tapped_wire import TappedWire
from evalgate.trial.wire import Wire
from evalgate.workers import Session

_IMPORT = TrialId("", 0)  # the tape of the calls that come before any trial


@dataclass(kw_only=True)
class BaselineTraffic:
    recording: Recording
    trials: BaselineTrials
    replays: bool


@dataclass(kw_only=True)
class Tapping:
    """The state that all the taps of one run share."""

    record: RunTraffic
    environ: Mapping[str, str]
    switchboard: Switchboard
    recorder: Recorder
    masker: Masker
    prices: Mapping[str, Price]
    tool_error: str | None
    baseline: BaselineTraffic | None
    why_live: str | None  # why nothing is replayed
    placeholders: Mapping[str, str]
    _keys_noted: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        playback = None
        if self.baseline and (tape := self.baseline.recording.tape(*_IMPORT)):
            playback = self._play(self.baseline.recording, tape, replays=self.baseline.replays)
        tape = Tape(case=_IMPORT.case, trial=_IMPORT.number, session_id=str(uuid4()))
        self.switchboard.importing = Tap(tape, playback, (), self.masker, replaying=self.replaying)

    @property
    def replaying(self) -> bool:
        """Whether the config asks for replay, even if this run has nothing to replay."""
        return self.record.mode == "replay"

    @property
    def replayed_trials(self) -> BaselineTrials | None:
        """The baseline's trials, if their verdicts and played users are to be replayed."""
        return self.baseline.trials if self.baseline and self.baseline.replays else None

    @property
    def agent_environment(self) -> Mapping[str, str]:
        """The agent's environment. Replay fixes the hash seed, so that sets come out in the same order in every run."""
        return {"PYTHONHASHSEED": "0", **self.environ, **self.placeholders} if self.replaying else self.environ

    @asynccontextmanager
    async def wire(self, case: Case, ledger: Ledger, session: Session) -> AsyncIterator[Wire]:
        self._end_import()
        is_planned = ledger.purpose == "planned"
        playback = await self._playback(ledger) if is_planned else None
        wire = TappedWire(self, case, ledger, session.id, playback)
        self.switchboard.taps[session.id] = tap = wire.tap
        try:
            yield wire
        finally:
            self.switchboard.disconnect(session.id, broke=wire.broke)
            self._note_keys(tap)
            wire.pay_the_rest()
        ledger.add_traffic(await asyncio.to_thread(wire.summary))
        if is_planned:
            await asyncio.to_thread(tap.record, self.recorder)

    def _end_import(self) -> None:
        """Record the model calls that the agent made while it was imported, for example to embed its documents."""
        tap, self.switchboard.importing = self.switchboard.importing, None
        if tap and tap.failure:
            raise RunError(tap.masked(f"the agent's import was not measured: {tap.failure.reason}"))
        if tap and tap.tape.exchanges:
            self._note_keys(tap)
            tap.record(self.recorder)

    def _note_keys(self, tap: Tap) -> None:
        if not tap.credentials <= self._keys_noted:
            self._keys_noted |= tap.credentials
            self.record.key_variables = sorted(
                {*self.record.key_variables, *key_variables(self.environ, tap.credentials)}
            )

    async def _playback(self, ledger: Ledger) -> Playback | None:
        if not (baseline := self.baseline) or not (trial := baseline.trials.of(ledger.identity)):
            return None
        tape = await asyncio.to_thread(baseline.recording.tape, trial.case, trial.trial)
        if tape is None or tape.session_id != trial.session_id or not tape.exchanges:
            return None
        return self._play(baseline.recording, tape, replays=baseline.replays and not trial.error)

    def _play(self, recording: Recording, tape: Tape, *, replays: bool) -> Playback:
        playback = Playback(recording, tape, replays)
        self.masker.learn(playback.remove_credentials())
        return playback
