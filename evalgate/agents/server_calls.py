"""Whose model call a started server is making.

Its environment is fixed when it starts, so all its calls come by one line. While it has met one trial, they can only be
that trial's. After that, the time of a call proves nothing, since an earlier trial's work may go on in the background.
So the call has to show whose it is. If it does not, the try is redone, and from then on each try gets a new server.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from evalgate.common.errors import CallError, RunError
from evalgate.common.masking import Masker
from evalgate.record.reply import Json
from evalgate.traffic.clocks import Clock
from evalgate.traffic.gateway import Line
from evalgate.traffic.playback import Playback
from evalgate.traffic.sent import Sent
from evalgate.traffic.strays import Strays
from evalgate.traffic.tape import Tape
from evalgate.traffic.trial_recorder import TrialRecorder
from evalgate.workers import WorkerLost

T = TypeVar("T")
_SETTLE_SECONDS = 120
_IN_DOUBT = "the server made a model call that may be an earlier trial's, so each trial now gets a new server"


def starting_again(first: TrialRecorder, masker: Masker) -> TrialRecorder:
    """A later server starts on the answers that the first one got, so they are alike, and paid for once."""
    tape = Tape(case=first.tape.case, trial=first.tape.trial, session_id=first.tape.session_id, clock=Clock.starting())
    playback = Playback(None, first.tape, replays=True)
    return TrialRecorder(tape, playback, (), masker, replaying=False, services=first.services.shared)


class ServerCalls:
    def __init__(
        self, starting: TrialRecorder, any_is_untidy: asyncio.Event, log: Callable[[str], None], strays: Strays | None
    ) -> None:
        self.line = Line(self._route, log, strays)
        self.is_untidy = False
        self._starting, self._any_is_untidy = starting, any_is_untidy
        self._trial: TrialRecorder | None = None
        self._prompt = ""  # the trial's first
        self._earlier: set[str] = set()  # all the prompts of the trials before it
        self._in_a_turn, self._in_doubt = asyncio.Event(), asyncio.Event()
        self._has_responded = False  # in this trial
        self._is_between_turns = False  # its last turn got a response
        self._held = 0  # the calls that wait for a further turn, or gave up waiting
        self.made_a_late_call = False  # surely, after a trial's last response
        self.doubts: set[str] = set()  # as in `LateCalls`
        self.calls_at_its_start = 0

    @property
    def has_had_a_trial(self) -> bool:
        return bool(self._earlier)

    async def finish_starting(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.line.settled(), _SETTLE_SECONDS)
        if failure := self._starting.failure:
            raise RunError(self._starting.masked(f"the server's start was not measured: {failure.reason}"))

    def can_take(self, prompt: str) -> bool:
        """Not if this prompt could not be told from one that it has had."""
        if not self._earlier:
            return True
        is_telling = bool(prompt.strip()) and not any(_holds(each, prompt) for each in self._earlier)
        return is_telling and not self._any_is_untidy.is_set()

    @contextmanager
    def lent_to(self, recorder: TrialRecorder, prompt: str) -> Iterator[None]:
        self._trial, self._prompt, self._has_responded = recorder, prompt, False
        try:
            yield
        except CallError:
            if self._in_doubt.is_set():  # the call that was refused may have been a fixture's
                raise WorkerLost(_IN_DOUBT) from None
            raise
        finally:
            self._trial = None
            self.made_a_late_call |= self._held > 0
            self._earlier |= {prompt, *(turn.prompt for turn in recorder.turns)}

    async def turn(self, send: Callable[[], Awaitable[T]]) -> T:
        """The server's response, once the calls that it began before it have ended, so that they are all checked."""
        recorder = self._trial
        assert recorder

        async def answer() -> T:
            self._in_a_turn.set()
            self._is_between_turns = False
            response = await send()
            self._in_a_turn.clear()
            self._has_responded = self._is_between_turns = True
            if await self.line.settled():
                self._note_untidy()
            return response

        answering = asyncio.create_task(answer())
        stops = [asyncio.create_task(event.wait()) for event in (self._in_doubt, recorder.must_end)]
        try:
            await asyncio.wait([answering, *stops], return_when=asyncio.FIRST_COMPLETED)
        finally:
            is_answered = answering.done()
            self._in_a_turn.clear()
            self.line.own_up_to_socket(recorder)
            for task in (answering, *stops):
                task.cancel()
            await asyncio.gather(answering, *stops, return_exceptions=True)
            if not is_answered or answering.exception():  # now, while the recorder can tell why they were left
                await self.line.hang_up()
        if self._in_doubt.is_set():
            raise WorkerLost(_IN_DOUBT)
        if not is_answered:
            raise CallError("the server went on calling its model after a failure that is final")
        return answering.result()

    async def _route(self, sent: Sent) -> TrialRecorder | None:
        """The recorder that hears this call, or None if it must not be made."""
        recorder = self._trial
        if recorder is None and not self._earlier:
            self.calls_at_its_start += sent.is_model_call
            return self._starting
        if not sent.is_model_call:  # such as the upload of a trace, which is recorded for no trial
            return recorder or self._starting
        if recorder is None:
            self.made_a_late_call |= self._is_between_turns
            self._note_untidy()
            return None
        if not self._earlier and self._prompt in self.doubts and not self._is_own(sent, recorder):
            self.doubts.discard(self._prompt)
        if self._earlier and not self._is_own(sent, recorder):
            self._weigh_a_stranger(sent)
            self._note_untidy()
            self._in_doubt.set()
            return None
        if self._has_responded and not self._in_a_turn.is_set():
            # Only a turn's calls are checked and billed. If there is no next one, the server is stopped.
            self._note_untidy()
            self.line.log(f"a call to {sent.url} came after the response, and is sent only in a further turn\n")
            self._held += 1
            await self._in_a_turn.wait()
            self._held -= 1
        return recorder

    def _weigh_a_stranger(self, sent: Sent) -> None:
        """One that holds this trial's prompt is no earlier trial's, though it may recall them."""
        if not _holds(text := _conversation(sent), self._prompt):
            self.made_a_late_call |= any(each.strip() and _holds(text, each) for each in self._earlier)
            self.doubts.add(self._prompt)

    def _note_untidy(self) -> None:
        self.is_untidy = True
        self._any_is_untidy.set()

    def _is_own(self, sent: Sent, recorder: TrialRecorder) -> bool:
        """Whether it goes on from this trial's first prompt, and holds no other trial's."""
        if isinstance(previous := sent.body.get("previous_response_id"), str):
            responses = (each.response for each in recorder.tape.exchanges)
            return any(response and f'"{previous}"' in response.body for response in responses)
        own = [self._prompt, *(turn.prompt for turn in recorder.turns)]
        text = _conversation(sent)
        others = (each for each in self._earlier if each.strip() and not any(_holds(mine, each) for mine in own))
        return _holds(text, self._prompt) and not any(_holds(text, each) for each in others)


def _conversation(sent: Sent) -> str:
    return "\n".join(_texts([item for item in sent.thread if item.get("role") not in ("system", "developer")]))


def _holds(text: str, prompt: str) -> bool:
    return prompt.strip() in text and bool(re.search(rf"(?<!\w){re.escape(prompt.strip())}(?!\w)", text))


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
