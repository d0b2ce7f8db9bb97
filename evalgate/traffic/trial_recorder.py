"""Hears all the model calls of one try of one trial, and answers those that the baseline recorded."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from evalgate.common.masking import Masker
from evalgate.common.secrets import credentials_in_urls
from evalgate.common.text import quote
from evalgate.providers.billing import CostGuard
from evalgate.record.reply import Json
from evalgate.record.traffic import Difference, Source
from evalgate.traffic.activity import Activity, StandIn
from evalgate.traffic.differences import Side, find_differences
from evalgate.traffic.recording import Playback, RecordingWriter
from evalgate.traffic.responses import Reading, read_response
from evalgate.traffic.sent import Sent
from evalgate.traffic.tape import Exchange, Response, Tape, ToolOutcome
from evalgate.transcripts.events import Spent

T = TypeVar("T")

# Keys that refer to an earlier response, which the provider may have forgotten or tied to another account.
_LEANS_ON_THE_PROVIDER = re.compile(r'"(previous_response_id|item_reference|encrypted_content|(thoughtS|s)ignature)"')


@dataclass
class Heard:
    """The calls of one turn."""

    prompt: str
    first_event: int
    chats: int = 0
    live: list[Spent] = field(default_factory=list)
    replayed: list[Spent] = field(default_factory=list)
    replayed_seconds: float = 0.0
    last: Reading = field(default_factory=Reading)


@dataclass
class Call:
    sent: Sent
    exchange: Exchange | None = None
    heard: Heard | None = None  # None for the call of a fixture or a check, which is not the agent's
    answer: Response | None = None  # to be given in place of a live response
    new_body: bytes | None = None
    number: int = 0  # among the agent's requests
    continues_a_replay: bool = False
    began: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Failure:
    """A live call that could not be made."""

    reason: str
    is_final: bool  # neither a later call nor a retry can make up for it


def refusal(reason: str) -> Response:
    """The response to a live call that is not made. Its status is 401, which no SDK retries."""
    error = {"type": "authentication_error", "message": f"evalgate: {reason}"}
    return Response(status=401, body=json.dumps({"type": "error", "error": error}))


class TrialRecorder:
    def __init__(
        self,
        tape: Tape,
        playback: Playback | None,
        stand_ins: Sequence[StandIn],
        masker: Masker,
        *,
        replaying: bool,
        cap: CostGuard | None = None,
    ) -> None:
        self.tape, self.playback, self.activity = tape, playback, Activity(stand_ins)
        self.aliases = {tape.session_id: "<session_id>"}
        self.credentials: set[str] = set()
        self.turn: Heard | None = None  # while the agent is answering
        self.turns: list[Heard] = []
        self.said: list[str] = []  # each response, as JSON
        self.replayed_calls = self.live_calls = 0
        self.comparable = 0  # how many requests were made before a live answer could have steered the agent
        self.unseen: str | None = None  # why its calls are not known
        self.failure: Failure | None = None
        self.was_capped = False
        self.needs_live_restart = False  # it began as a replay, and cannot go on live
        self._cap, self._unbilled_usd = cap, 0.0
        self._masker, self._replaying = masker, replaying
        self._waited_until = 0.0
        self._is_steered = False

    @property
    def source(self) -> Source:
        if not self.replayed_calls:
            return "live"
        return "continued" if self.live_calls or self.unseen else "replayed"

    def begin_turn(self, prompt: str) -> Heard:
        self.activity.begin_turn()
        self.turn = Heard(prompt, len(self.activity.events))
        self.turns.append(self.turn)
        return self.turn

    def note_workspace(self, workspace: Path) -> None:
        self.tape.workspace = workspace.name
        self.aliases |= {json.dumps(str(workspace))[1:-1]: "<workspace>", workspace.name: "<workspace's name>"}
        if (
            self.playback
            and "workspace" in self.playback.tape.echoes
            and self.playback.tape.workspace != workspace.name
        ):
            self.playback.replays = False  # the recorded answers name a workspace that is not this one

    def lose_sight(self, reason: str) -> None:
        self.unseen = self.unseen or reason

    def lacks_key(self, sent: Sent) -> None:
        if "/traces" not in sent.url:  # the Agents SDK uploads traces with this key, and works without
            self.fail(sent.lack, is_final=True)

    def begin(self, sent: Sent) -> Call:
        call = Call(sent, heard=self.turn)
        self.credentials |= sent.credentials
        self._masker.learn(sent.credentials - self.aliases.keys())
        if sent.api:
            self._hear_request(call)
        elif sent.is_unreadable and self.turn:
            self.lose_sight(f"a call to {sent.url} is in a form that evalgate cannot read")
        if call.answer is None and sent.is_model_call and self._cap and (reason := self._cap.excess()):
            self.fail(reason, is_final=True)
            self.was_capped, call.answer = True, refusal(reason)
        if call.answer is None and sent.is_model_call:
            call.continues_a_replay = self.replayed_calls > 0 == self.live_calls
            self.live_calls += 1
        if call.answer is None and sent.missing_key:
            self.lacks_key(sent)
            call.answer = refusal(sent.lack)
        return call

    def end(self, call: Call, response: Response, *, failed: bool = False) -> None:
        """Take in the response to a live call. If it has no status, the call `failed` or the agent gave up on it."""
        if not call.exchange:
            return
        now = time.monotonic()
        response.seconds, self._waited_until = round(now - max(call.began, self._waited_until), 3), now
        reading = self._hear_response(call, response)
        self._is_steered |= bool(reading.events)
        if call.heard and reading.spent:
            call.heard.live.append(reading.spent)
            if self._cap:
                self._unbilled_usd += self._cap.hold(reading.spent)
        if self._replaying and (response.status or failed):
            self._judge_outcome(call, response)

    def note_billed(self) -> None:
        """The calls so far are among the run's payments now."""
        if self._cap:
            self._cap.unbilled, self._unbilled_usd = self._cap.unbilled - self._unbilled_usd, 0.0

    def was_told(self, text: str) -> bool:
        """Whether the agent has this text from the user or the model."""
        return any(text in told for told in (*(turn.prompt for turn in self.turns), *self.said))

    def masked(self, value: T) -> T:
        return self._masker.data(value)

    def _shown(self, part: Json) -> Json:
        """A part for a diff. The baseline's may have a URL with a key that has since been replaced."""
        return Masker(credentials_in_urls(json.dumps(part))).data(self.masked(part))

    def differences(self) -> list[Difference]:
        if self.playback is None or self.unseen:
            return []
        self._note_outcomes()
        tape, playback = self.tape, self.playback
        then = Side(playback.tape, lambda digest: self._shown(playback.part(digest)))
        now = Side(tape, lambda digest: self._shown(tape.parts.get(digest, tape.large_parts.get(digest))))
        return self.masked(find_differences(then, now, self.comparable, " ".join(self.said)))

    def record(self, writer: RecordingWriter) -> None:
        """Write the tape to the recording. Responses are kept only under `replay`, and no call if some went unseen."""
        self._note_outcomes()
        tape = writer.unwritten(self.tape)
        made_up = {"session_id": tape.session_id, "workspace": tape.workspace}
        tape.echoes = [name for name, text in made_up.items() if text and any(text in said for said in self.said)]
        if self.unseen:
            tape = tape.blank()
        elif not self._replaying:
            tape.exchanges = [Exchange(exchange.request) for exchange in tape.exchanges]
        writer.add(tape.masked(self._masker, self.said))

    def _note_outcomes(self) -> None:
        part = partial(self.tape.add_part, aliases=self.aliases)
        self.tape.outcomes = [
            ToolOutcome(call.name, part(call.args), part(returned.result))
            for call, returned in self.activity.outcomes()
        ]

    def _hear_request(self, call: Call) -> None:
        sent, heard = call.sent, call.heard
        if heard and self.activity.hear_request(sent):
            call.new_body = json.dumps(sent.body).encode()
        call.number = self.activity.requests
        if heard and sent.api and sent.api.kind == "chat":
            heard.chats += 1
        call.exchange = self.tape.add_request(sent, self.aliases)
        self.comparable += not self._is_steered
        if self.playback:
            self.playback.recognise(call.exchange.request)
        if self.playback and (answer := self.playback.answer(call.exchange.request.digest)):
            call.answer = answer
            self.replayed_calls += 1
            reading = self._hear_response(call, answer)
            if heard:
                heard.replayed += [reading.spent] if reading.spent else []
                heard.replayed_seconds += answer.seconds

    def _hear_response(self, call: Call, response: Response) -> Reading:
        assert call.sent.api and call.exchange
        reading = read_response(call.sent.api, response, call.sent.model)
        if reading.is_whole:
            call.exchange.response = replace(response)
        self.said.append(reading.text)
        if call.heard:
            self.activity.hear_response(reading.events, call.number)
            call.heard.last = reading if reading.events else call.heard.last
            if reading.unreadable:
                self.lose_sight(f"a response from {call.sent.url} cannot be read: {reading.unreadable}")
        return reading

    def _judge_outcome(self, call: Call, response: Response) -> None:
        """Note a live call that failed, so that the trial is an error even if the agent hides the failure."""
        status, said = response.status, quote(response.body, 300)
        if 200 <= status < 300:
            self.failure = self.failure if self.failure and self.failure.is_final else None
        elif status in (401, 403):
            self.fail(f"{call.sent.url} refused the key of a live call, with {status}: {said}")
        elif status in (400, 404):
            if call.continues_a_replay and _LEANS_ON_THE_PROVIDER.search(json.dumps(call.sent.body)):
                self.needs_live_restart = True
                self.fail(f"{call.sent.url} would not go on from the replayed calls, with {said}", is_final=True)
        elif self.playback and self.playback.replays and status not in (413, 422):
            self.fail(f"a live call to {call.sent.url} " + (f"got {status}: {said}" if status else "got no response"))

    def fail(self, reason: str, *, is_final: bool = False) -> None:
        if not (self.failure and self.failure.is_final):
            self.failure = Failure(reason, is_final)
