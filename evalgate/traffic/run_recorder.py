"""Gives each try a recorder, and enters what it heard in the trial's record and in the run's recording."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from evalgate.common.errors import RunError
from evalgate.common.masking import Masker
from evalgate.providers.billing import CostGuard
from evalgate.record.journal import Note, Observed, Paid, TrialId
from evalgate.record.stored_trials import StoredTrials
from evalgate.record.traffic import Difference, RunTraffic
from evalgate.record.trial import Purpose, Trial
from evalgate.traffic.activity import StandIn
from evalgate.traffic.clocks import Clock
from evalgate.traffic.observation import Observation
from evalgate.traffic.playback import Playback
from evalgate.traffic.recording import Damaged, Recording, RecordingWriter
from evalgate.traffic.router import CallRouter
from evalgate.traffic.sent import key_variables
from evalgate.traffic.services import Services
from evalgate.traffic.strays import Strays
from evalgate.traffic.tape import Tape
from evalgate.traffic.trial_recorder import TrialRecorder
from evalgate.traffic.volatile import Volatile

_OF_THE_AGENT = ("model", "system", "tool")
IMPORT = TrialId("", 0)  # the tape of the calls that come before any trial


@dataclass(kw_only=True)
class RunRecorder:
    record: RunTraffic
    environ: Mapping[str, str]
    router: CallRouter
    writer: RecordingWriter
    masker: Masker
    cap: CostGuard
    tool_error: str | None
    volatile: Volatile
    services: Services = field(default_factory=Services)
    baseline: Recording | None
    baseline_trials: StoredTrials | None
    why_live: str | None  # why nothing is replayed
    placeholders: Mapping[str, str]
    records_every_trial: bool  # a further trial may be the only one that passes
    resumed: Path | None = None  # the recording that a resumed run starts with
    changed_since: Difference | None = None  # how the agent differs from that of the run which this one resumes
    _tries_saw_calls: set[bool] = field(default_factory=set)
    _start: Clock = field(default_factory=Clock.starting)  # until the first trial
    _keys_noted: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.router.strays = Strays(self.cap)
        playback, tape = None, Tape(case=IMPORT.case, trial=IMPORT.number, session_id=str(uuid4()), clock=self._start)
        if self.baseline:  # an import that made no call then may now make one of a trial's
            recorded = self.baseline.tape(*IMPORT) or replace(tape.blank(), service_names=list(self.services.names))
            playback = self._play(self.baseline, recorded, replays=self.replays)
        self.router.importing = TrialRecorder(
            tape, playback, (), self.masker, replaying=self.replaying, services=self.services
        )

    @property
    def replaying(self) -> bool:
        """Whether the config asks for replay, even if this run has nothing to replay."""
        return self.record.mode == "replay"

    @property
    def replays(self) -> bool:
        return self.replaying and not self.why_live

    @property
    def saw_no_call(self) -> bool:
        """Though the agent answered."""
        return self._tries_saw_calls == {False}

    @property
    def agent_environment(self) -> Mapping[str, str]:
        """The agent's environment. Replay fixes the hash seed, so that sets come out in the same order in every run."""
        return {"PYTHONHASHSEED": "0", **self.environ, **self.placeholders} if self.replaying else self.environ

    @asynccontextmanager
    async def observe(
        self, identity: TrialId, purpose: Purpose, session: str, stand_ins: Sequence[StandIn], note: Note
    ) -> AsyncIterator[Observation]:
        """Hear the calls of one try. `note` is told what they cost, and what else there is to say of them."""
        self._end_import()
        is_planned = purpose == "planned"
        trial = self.baseline_trials.of(identity) if self.baseline_trials and is_planned else None
        playback, before = await self._playback(trial), self._resumed_recording
        # With the baseline's id, the agent could find that old conversation. So the id is reused only if a recorded
        # response contains it.
        recorded = playback.tape if playback and playback.replays and "session_id" in playback.tape.echoes else None
        tape = Tape(case=identity.case, trial=identity.number, session_id=recorded.session_id if recorded else session)
        tape.clock = Clock.starting(self._start.spans)
        recorder = TrialRecorder(
            tape, playback, stand_ins, self.masker, replaying=self.replaying, cap=self.cap, services=self.services
        )
        why_live = self.why_live and f"Nothing is replayed, since {self.why_live}."
        observation = Observation(
            recorder,
            self.cap.prices,
            self.router.strays,
            self.tool_error,
            why_live=why_live if is_planned else "A further trial is always live.",
            missing_keys=list(self.placeholders),
            recorded_turns=trial.turns if trial else (),
        )
        # Without a cap, what a killed turn cost is not worth loading the price list in the middle of it.
        recorder.on_response = lambda spent: note(observation.overheard(spent if self.cap.max_cost_usd else None))
        self.router.recorders[session] = recorder
        try:
            yield observation
        finally:
            self.router.disconnect(session, broke=observation.broke)
            recorder.on_response = lambda spent: None  # the cycle would keep every tape in memory
            self._note_keys(recorder)
            self.record.needs_live_restart |= recorder.needs_live_restart
            self.record.why_restarted = self.record.why_restarted or recorder.why_restarted
            for payment in observation.bill_the_rest():
                note(Paid(self.masker.data(payment)))
        saw_a_call = bool(tape.exchanges or tape.services or recorder.unseen)
        if saw_a_call or not observation.broke:
            self._tries_saw_calls.add(saw_a_call)
        note(Observed(await asyncio.to_thread(observation.summary)))
        if before and (earlier := before.tape(*identity)) and earlier.exchanges:
            changes = recorder.differences_from(Playback(before, earlier, False, self.volatile))
            lasting = (each for each in changes if each.kind in _OF_THE_AGENT and not each.varies)
            self.changed_since = next(lasting, self.changed_since)
        if is_planned or self.records_every_trial:
            await asyncio.to_thread(recorder.record, self.writer)

    @cached_property
    def _resumed_recording(self) -> Recording | None:
        with suppress(Damaged, OSError):
            return Recording(self.resumed) if self.resumed else None
        return None

    def _end_import(self) -> None:
        """Record the model calls that the agent made while it was imported, for example to embed its documents."""
        recorder, self.router.importing = self.router.importing, None
        if recorder:
            self._start.tick()
            recorder.services.hand_on()
        if recorder and recorder.failure:
            advice = "Run with --live." if recorder.needs_live_restart else recorder.failure.advice
            why = ". ".join(filter(None, [recorder.failure.reason, advice]))
            raise RunError(recorder.masked(f"the agent's import was not measured: {why}"))
        if recorder and (recorder.tape.exchanges or recorder.tape.services):
            self._note_keys(recorder)
            recorder.record(self.writer)

    def _note_keys(self, recorder: TrialRecorder) -> None:
        if not recorder.credentials <= self._keys_noted:
            self._keys_noted |= recorder.credentials
            self.record.key_variables = sorted(
                {*self.record.key_variables, *key_variables(self.environ, recorder.credentials)}
            )

    async def _playback(self, trial: Trial | None) -> Playback | None:
        if not (self.baseline and trial):
            return None
        tape = await asyncio.to_thread(self.baseline.tape, trial.case, trial.trial)
        if tape is None or tape.session_id != trial.session_id or not (tape.exchanges or tape.services):
            return None
        playback = self._play(self.baseline, tape, replays=self.replays and not trial.error)
        playback.longest_turn = max((turn.seconds or 0 for turn in trial.turns), default=0)
        return playback

    def _play(self, recording: Recording, tape: Tape, *, replays: bool) -> Playback:
        playback = Playback(recording, tape, replays, self.volatile)
        if not all(exchange.request.has_routing for exchange in tape.exchanges):  # an earlier release made it
            self.masker.learn(playback.remove_credentials())
        return playback
