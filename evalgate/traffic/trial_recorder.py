"""Hears all the model calls of one try of one trial, and answers those that the baseline recorded."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import TypeVar

from evalgate.common.masking import Masker
from evalgate.common.secrets import credentials_in_urls
from evalgate.common.text import as_text, quote
from evalgate.providers.billing import CostGuard
from evalgate.providers.endpoint import is_out_of_money
from evalgate.record.reply import Json, Message
from evalgate.record.traffic import Difference, Source
from evalgate.traffic.activity import Activity, StandIn
from evalgate.traffic.apis import offered_tools
from evalgate.traffic.differences import Side, as_an_edit, find_differences, steadied
from evalgate.traffic.failures import (
    RACE_SECONDS,
    REACTION_SECONDS,
    Failure,
    Outcome,
    cancels,
    failure_of,
    standing_failure,
    to_replay,
)
from evalgate.traffic.playback import Playback
from evalgate.traffic.recording import RecordingWriter
from evalgate.traffic.responses import Reading, error_in, read_response
from evalgate.traffic.sent import Sent
from evalgate.traffic.service_requests import Asked, Served, host_of
from evalgate.traffic.services import ServiceCalls, Services
from evalgate.traffic.tape import Exchange, Response, ServiceCall, Tape, ToolOutcome
from evalgate.traffic.volatile import leaves
from evalgate.transcripts.events import Spent
from evalgate.transcripts.values import parsed_or_text

T = TypeVar("T")

# Keys that refer to an earlier response, which the provider may have forgotten or tied to another account.
_LEANS_ON_THE_PROVIDER = re.compile(
    r'"(previous_response_id|item_reference|encrypted_content|(thoughtS|thought_s|s)ignature|container|conversation)"'
)
_UPLOADS_TRACES = re.compile(r"/traces|/runs/(batch|multipart)|smith\.langchain\.com/info")  # agents work without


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
    turn: int = 0
    continues_a_replay: bool = False
    began: float = field(default_factory=time.monotonic)
    held_as: Exchange | None = None  # the baseline's call, while this one has to wait in `TrialRecorder.hold`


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
        services: Services | None = None,
    ) -> None:
        self.tape, self.playback, self.activity = tape, playback, Activity(stand_ins)
        self.aliases = {tape.session_id: "<session_id>"}
        self.services = ServiceCalls(services or Services(), tape, playback, masker, self.aliases)
        self.credentials: set[str] = set()
        self.turn: Heard | None = None  # while the agent is answering
        self.turns: list[Heard] = []
        self.said: list[str] = []  # each response, as JSON
        self.replayed_calls = self.live_calls = 0
        self.comparable = 0  # how many requests were made before a live answer could have steered the agent
        self.unseen: str | None = None  # why its calls are not known
        self.is_unreadable = False  # a call that is surely its own could not be read
        self.offered: set[str] = set()  # the tools in the agent's requests
        self.must_end = asyncio.Event()  # the agent goes on calling, though its failure is final
        self.was_capped = False
        self.needs_live_restart = False  # it began as a replay, and cannot go on live
        self.why_restarted = ""  # unless a provider is the cause
        self.on_response: Callable[[Spent | None], None] = lambda live: None  # to the agent's own calls
        self._cap, self._unbilled_usd = cap, 0.0
        self._masker, self._replaying = masker, replaying
        self._waited_until = 0.0
        self._is_steered = self._went_on_live = False
        self._final: Failure | None = None
        self._failed: list[Outcome] = []
        self._answered: list[Outcome] = []
        self._live_answers: list[tuple[int, str]] = []  # each after the number of its request
        self._calls: list[Call] = []  # those of this turn that are not answered yet
        self._places: dict[int, int] = {}  # of the agent's requests on the tape, by their numbers
        self._requests_before_refusal = inf  # a later result may be evalgate's own refusal, which is no change
        self._began = time.monotonic()

    @property
    def failure(self) -> Failure | None:
        """It makes the trial an error, even if the agent hides it."""
        return self._final or standing_failure(self._failed, self._answered) or self.services.outage

    @property
    def source(self) -> Source:
        if not self.replayed_calls:
            return "live"
        return "continued" if self.live_calls or self.services.live or self.unseen else "replayed"

    def begin_turn(self, prompt: str) -> Heard:
        self.activity.begin_turn()
        self.turn = Heard(prompt, len(self.activity.events))
        self.turns.append(self.turn)
        return self.turn

    def end_turn(self) -> None:
        """Mark the calls that the agent cancelled. Word that it has left one may come only after its reply."""
        now = time.monotonic()
        for call in self._calls:
            assert call.exchange
            ended = self._began + call.exchange.ended if call.exchange.ended else now
            left = Outcome(call.sent, call.turn, call.began, ended, failure=None, left=True)
            if any(cancels(each, left) for each in self._answered):
                call.exchange.was_cancelled, call.exchange.failure = True, None
                call.exchange.ended = self._into_the_trial(ended)
        self.turn, self._calls = None, []

    def _into_the_trial(self, moment: float) -> float:
        return round(moment - self._began, 6)

    def _note_end(self, call: Call, now: float, *, left: bool = False) -> None:
        if call.exchange:
            call.exchange.ended = self._into_the_trial(now)
        if not left:
            self._calls = [each for each in self._calls if each is not call]

    def note_workspace(self, workspace: Path) -> None:
        self.tape.workspace = workspace.name
        self.aliases |= {json.dumps(str(workspace))[1:-1]: "<workspace>", workspace.name: "<workspace's name>"}
        if (
            self.playback
            and "workspace" in self.playback.tape.echoes
            and self.playback.tape.workspace != workspace.name
        ):
            self.playback.replays = False  # the recorded answers name a workspace that is not this one

    def hear_deadline(self, place: str, seconds: float) -> None:
        self.tape.deadlines[place] = min(seconds, self.tape.deadlines.get(place, inf))
        if self.playback:
            self.playback.note_deadline(place, seconds)

    def lose_sight(self, reason: str) -> None:
        self.unseen = self.unseen or reason

    def _cannot_read(self, reason: str) -> None:
        self.is_unreadable = True
        self.lose_sight(reason)

    def lacks_key(self, sent: Sent) -> None:
        """For a call that is to none of the config's `services`."""
        if sent.is_model_call:
            self.fail(sent.lack)
        elif not _UPLOADS_TRACES.search(sent.url):
            services = ", ".join([*self.services.shared.names, host_of(sent.url)])
            advice = f"To replay such calls from the next `--base` run on, put `services: [{services}]` in the config."
            self.fail(sent.lack, f"It goes to {host_of(sent.url)}, and is no model call. {advice}")

    def begin_service(self, asked: Asked) -> tuple[ServiceCall, Served | Response | None]:
        """The call, and what it gets in place of a live response."""
        is_comparable = not (self._is_steered or self._final or (self.playback and self.playback.has_missed))
        call, served = self.services.begin(asked, self.was_told, is_comparable=is_comparable)
        self.credentials |= self.services.credentials
        if served and call.response and self.turn:
            self.turn.replayed_seconds += call.response.seconds
        return call, served or self.refuse_service(asked.sent)

    def refuse_service(self, sent: Sent) -> Response | None:
        """The refusal of a live call to a service, if it cannot be made."""
        if not sent.missing_key:
            return self.refuse_if_behind(sent.url)
        self.fail(sent.lack, "" if self.services.difference else self.services.why_live)
        return refusal(sent.lack)

    def refuse_if_behind(self, url: str) -> Response | None:
        if (host := host_of(url)) not in self.services.behind:
            return None
        reason = f"a live call to {host} would not find what a replayed call wrote there"
        if self.services.shared.can_restart:
            self.needs_live_restart, self.why_restarted = True, self.masked(reason)
        self.fail(reason, "" if self.services.difference else self.services.why_live)
        return refusal(reason)

    def stop_at_the_cap(self, reason: str) -> None:
        self.fail(reason)
        self.was_capped = True

    def begin(self, sent: Sent) -> Call:
        if self._final and sent.is_model_call:
            self.must_end.set()
        call = Call(sent, heard=self.turn, turn=len(self.turns))
        self.credentials |= sent.credentials
        self._masker.learn(sent.credentials - self.aliases.keys())
        if sent.api:
            self._hear_request(call)
        elif sent.is_unreadable and self.turn:
            self._cannot_read(f"a call to {sent.url} is in a form that evalgate cannot read")
        if not call.held_as:
            self._admit(call)
        return call

    async def hold(self, call: Call) -> None:
        """Wait until a replayed answer is due. A call that the baseline cancelled waits to be cancelled again.

        If the agent goes on waiting for that one, it is live after all.
        """
        old, playback = call.held_as, self.playback
        assert old
        assert playback
        if answer := call.answer:
            try:
                if not await playback.pace.wait(old, answer.waited + RACE_SECONDS) and call.heard:
                    call.heard.replayed_seconds -= answer.seconds  # they have really passed
            finally:
                self._give(call, old)
            return
        await asyncio.sleep(old.ended - old.began + REACTION_SECONDS)
        if not playback.has_missed:
            playback.why_missed = "The agent cancelled this call in the baseline, and now waits for its answer."
        playback.has_missed, call.held_as = True, None
        self.replayed_calls -= 1
        self._admit(call)

    def _admit(self, call: Call) -> None:
        """Count a call that has no answer as live, or refuse it."""
        sent = call.sent
        if call.answer is None and sent.is_model_call and self._cap and (reason := self._cap.excess()):
            self.stop_at_the_cap(reason)
            call.answer = refusal(reason)
        if call.answer is None and not sent.missing_key:  # the model's host may be a service too
            call.answer = self.refuse_if_behind(sent.url)
        if call.answer is None and sent.is_model_call:
            call.continues_a_replay = self.replayed_calls > 0 and not self._went_on_live
            self.live_calls += 1
        if call.answer is None and sent.missing_key and sent.opens_a_socket:
            call.answer = replace(refusal(sent.lack), status=426)  # so that it asks over HTTP, which can be replayed
        elif call.answer is None and sent.missing_key:
            self.lacks_key(sent)
            call.answer = refusal(sent.lack)

    def end(self, call: Call, response: Response, *, failed: bool = False, left: bool = False) -> None:
        """Take in the response to a live call. The connection may have `failed`, or the agent `left` before the end."""
        now, sent = time.monotonic(), call.sent
        reading = read_response(sent.api, response, sent.model)
        failure = failure_of(sent.url, response, reading, failed=failed, left=left)
        left = left and not reading.error and (reading.is_empty or reading.is_cut_short)
        self._note_end(call, now, left=left)
        if sent.is_model_call and not sent.opens_a_socket and (failure or response.is_success):
            outcome = Outcome(sent, call.turn, call.began, now, failure, left)
            (self._failed if failure else self._answered).append(outcome)
        if not call.exchange:
            return
        response.seconds, self._waited_until = round(now - max(call.began, self._waited_until), 3), now
        response.waited, response.timeout = round(now - call.began, 3), sent.timeout
        self._hear_response(call, response, reading)
        call.exchange.failure = to_replay(response, reading) if failure else None
        if call.heard and reading.unreadable and not failure:
            self._cannot_read(f"a response from {sent.url} cannot be read: {reading.unreadable}")
        self._went_on_live |= bool(reading.events) and not failure
        self._is_steered |= bool(reading.events)
        self._live_answers += [(call.number, event.text) for event in reading.events if isinstance(event, Message)]
        if call.heard and reading.spent:
            call.heard.live.append(reading.spent)
            if self._cap:
                self._unbilled_usd += self._cap.hold(reading.spent)
        if call.heard:
            self.on_response(reading.spent)
        is_forgotten = response.status in (400, 404) and not is_out_of_money(response.body)
        if is_forgotten and call.continues_a_replay and _LEANS_ON_THE_PROVIDER.search(json.dumps(sent.body)):
            self.needs_live_restart = True
            self.fail(f"{sent.url} would not go on from the replayed calls, with {quote(response.body, 300)}")

    def forget_given_up(self) -> None:
        """The agent was stopped or has crashed, which is why it left its calls."""
        self._failed = [each for each in self._failed if not each.left]

    def note_billed(self) -> None:
        """The calls so far are among the run's payments now."""
        if self._cap:
            self._cap.unbilled, self._unbilled_usd = self._cap.unbilled - self._unbilled_usd, 0.0

    def was_told(self, text: str) -> bool:
        """Whether the agent has this text from the user or the model."""
        return any(text in told for told in (*(turn.prompt for turn in self.turns), *self.said))

    @property
    def repeats_a_secret(self) -> bool:
        """So its responses are not recorded."""
        return self._replaying and self.tape.repeats_a_secret(self._masker, self.said)

    def masked(self, value: T) -> T:
        return self._masker.data(value)

    def _shown(self, part: Json) -> Json:
        """A part for a diff. The baseline's may have a URL with a key that has since been replaced."""
        return Masker(credentials_in_urls(json.dumps(part))).data(self.masked(part))

    def differences(self) -> list[Difference]:
        if not self.playback:
            return []
        found = self.differences_from(self.playback)
        if self.services.difference:  # it came before any in the model's requests
            found = [self.services.difference, *(each for each in found if not (self._final and each.kind == "calls"))]
        elif not (self._is_steered or self._final or self.unseen) and (dropped := self.services.dropped()):
            found.append(dropped)
        return [as_an_edit(each, self.playback.counterparts.volatile) for each in found]

    def differences_from(self, playback: Playback) -> list[Difference]:
        if self.unseen or playback.is_used_up:
            return []
        self._note_outcomes()
        then = Side(playback.tape, lambda digest: self._shown(playback.part(digest)))
        now, said = Side(self.tape, lambda digest: self._shown(self.tape.part(digest))), " ".join(self.said)
        found = find_differences(*steadied(then, now, playback.counterparts.volatile), self.comparable, said)
        if playback.has_missed and not (found or playback.why_missed):  # as for a clock in another time zone
            found = find_differences(then, now, self.comparable, said)
        return self.masked(found)

    def record(self, writer: RecordingWriter) -> None:
        """Write the tape to the recording. Responses are kept only under `replay`, and no call if some went unseen."""
        self._note_outcomes()
        tape = writer.unwritten(self.tape)
        made_up = {"session_id": tape.session_id, "workspace": tape.workspace}
        tape.echoes = [name for name, text in made_up.items() if text and any(text in said for said in self.said)]
        tape.services = self.services.to_store(with_responses=self._replaying and not self.failure)
        if self.unseen:
            tape = tape.blank()
        elif self.failure or not self._replaying:
            tape.exchanges = [Exchange(exchange.request) for exchange in tape.exchanges]
        writer.add(tape.masked(self._masker, self.said))

    def _note_outcomes(self) -> None:
        part = partial(self.tape.add_part, aliases=self.aliases)
        self.tape.outcomes = [
            ToolOutcome(
                call.name,
                part(call.args),
                part(returned.result),
                self._places.get(request, 0),
                quotes_a_live_answer=self._quotes_a_live_answer(returned.result, asked, request),
            )
            for call, returned, asked, request in self.activity.outcomes()
            if request <= self._requests_before_refusal
        ]

    def _quotes_a_live_answer(self, result: Json, asked: int, sent: int) -> bool:
        answers = (text.strip() for number, text in self._live_answers if asked < number < sent)
        forms = (form for each in answers if each for form in (each, as_text(parsed_or_text(each))))
        # An answer in JSON may have been parsed on its way into the result.
        return any(form in str(part) for form in forms for part in (as_text(result), *leaves(result)))

    def _hear_request(self, call: Call) -> None:
        sent, heard = call.sent, call.heard
        if heard and self.activity.hear_request(sent):
            call.new_body = json.dumps(sent.body).encode()
            if sent.is_signed:
                reason = f"`tool_results` cannot change a call to {sent.url}, which is signed; use an API key for it"
                self.fail(reason)
                call.answer = refusal(reason)
                return
        call.number = self.activity.requests
        if heard and sent.api and sent.api.kind == "chat":
            heard.chats += 1
            self.offered |= offered_tools(sent.body)
        self._places.setdefault(call.number, len(self.tape.exchanges))
        call.exchange = self.tape.add_request(sent, self.aliases)
        call.exchange.request.key_variables = self.services.shared.key_variables(sent)
        call.exchange.began = self._into_the_trial(call.began)
        self._calls += [call] if heard else []
        self.comparable += not (self._is_steered or self._final)
        if self.playback:
            self._replay(call, self.playback)

    def _replay(self, call: Call, playback: Playback) -> None:
        assert call.exchange
        sent, heard = call.sent, call.heard
        old, answer = playback.answer(call.exchange.request, sent, self.tape)
        call.held_as = old
        self.replayed_calls += bool(old)
        if old and answer:
            call.answer = answer
            reading = read_response(sent.api, answer, sent.model)
            self._hear_response(call, answer, reading)
            if heard:
                heard.replayed += [reading.spent] if reading.spent else []
                heard.replayed_seconds += answer.seconds
            if not playback.pace.beside(old):
                self._give(call, old)

    def _give(self, call: Call, old: Exchange) -> None:
        """With a key, a call that failed in the baseline is made again.

        Without one it fails as it did then, and the failure stands unless the recorded fallback follows.
        """
        sent, answer, now = call.sent, call.answer, time.monotonic()
        assert answer
        assert call.exchange
        assert self.playback
        call.held_as = None
        self.playback.pace.note_given(old)
        self._note_end(call, now)
        outcome = Outcome(sent, call.turn, call.began, now, failure=None, left=False)
        if not answer.is_success or error_in(answer):
            call.exchange.failure = answer
            reason = f"{sent.lack}; it failed in the baseline, and the fallback that answered there did not follow"
            self._failed.append(outcome._replace(failure=Failure(reason, is_final=True)))
        else:
            self._answered.append(outcome)

    def _hear_response(self, call: Call, response: Response, reading: Reading) -> None:
        assert call.exchange
        if response.is_success and reading.is_whole:
            call.exchange.response = replace(response)
        self.said.append(reading.text)
        if call.heard:
            self.activity.hear_response(reading.events, call.number)
            call.heard.last = reading if reading.events else call.heard.last

    def fail(self, reason: str, advice: str = "") -> None:
        """For a live call that was not made, or that no retry could mend."""
        self._requests_before_refusal = min(self._requests_before_refusal, self.activity.requests)
        self._final = self._final or Failure(reason, is_final=True, advice=advice)
