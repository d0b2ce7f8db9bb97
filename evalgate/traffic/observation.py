"""What one try's model calls mean for its replies, its bill and its errors."""

from collections.abc import Awaitable, Mapping, Sequence

from evalgate.common.errors import CallError
from evalgate.common.text import count, listing
from evalgate.providers.billing import price_reply, split_bill
from evalgate.providers.prices import Price
from evalgate.record.reply import Message, Reply, Turn
from evalgate.record.traffic import Filled, TrialTraffic
from evalgate.record.trial import Payment, Spend
from evalgate.traffic.replies import NO_CALL_SEEN, fill_reply, usage_of
from evalgate.traffic.trial_recorder import Heard, TrialRecorder
from evalgate.transcripts.events import Spent
from evalgate.workers import WorkerLost


class Observation:
    def __init__(
        self,
        recorder: TrialRecorder,
        prices: Mapping[str, Price],
        tool_error: str | None,
        *,
        why_live: str | None,
        missing_keys: Sequence[str],
    ) -> None:
        self.recorder, self._prices, self._tool_error = recorder, prices, tool_error
        self._why_live, self._missing_keys = why_live, missing_keys
        self.broke = False  # the agent raised or timed out
        self.lost_worker = False
        self._filled: dict[Filled, None] = {}
        self._unbilled: Heard | None = None
        self._saved: list[Payment] = []

    @property
    def session_id(self) -> str:
        """The one that the agent is given."""
        return self.recorder.tape.session_id

    @property
    def workspace_name(self) -> str | None:
        """The one to use, if it is free."""
        playback = self.recorder.playback
        return playback.tape.workspace if playback and playback.replays else None

    @property
    def is_hopeless(self) -> bool:
        return bool(self.recorder.failure and self.recorder.failure.is_final)

    async def hear(self, prompt: Message | None, answering: Awaitable[Turn]) -> Turn:
        """Await the agent's turn. If the agent fails after calling a model, the turn is returned with a `fault`."""
        recorder = self.recorder
        self._unbilled = heard = recorder.begin_turn(prompt.text if prompt else "")
        try:
            turn = await answering
        except (CallError, WorkerLost) as error:
            self.broke = True
            if not (heard.chats or recorder.failure):
                raise
            self.lost_worker = isinstance(error, WorkerLost)
            turn = Turn(prompt, Reply("", fault=str(error)))
        finally:
            recorder.turn = None
        self._filled |= dict.fromkeys(fill_reply(turn.reply, recorder, heard, self._tool_error))
        turn.reply.fault = self._fault() or turn.reply.fault
        if turn.seconds is not None:  # add the recorded waits, or a replayed turn would pass any time limit
            turn.seconds = round(turn.seconds + heard.replayed_seconds, 6)
        return turn

    def bill(self, payments: list[Payment]) -> list[Payment]:
        """What was really paid for the last turn, given what its reply would cost."""
        heard, self._unbilled = self._unbilled, None
        self.recorder.note_billed()
        if heard and heard.replayed:
            payments, saved = split_bill(payments, self._price(heard.live), self._price(heard.replayed))
            self._saved += saved
        elif heard and self.recorder.failure and not heard.live:  # every call was refused
            payments = []
        return payments

    def bill_the_rest(self) -> list[Payment]:
        """The calls of a turn that ended before it was billed."""
        heard, self._unbilled = self._unbilled, None
        self.recorder.note_billed()
        self._saved += self._price(heard.replayed) if heard else ()
        return self._price(heard.live) if heard else []

    def check(self) -> None:
        """Raises `CallError` if the try did not measure what the case asks."""
        recorder = self.recorder
        if self._missing_keys and recorder.playback and not (recorder.tape.exchanges or recorder.failure):
            recorder.fail(f"no model call was seen, and {listing(self._missing_keys)} is not set", is_final=True)
        if fault := self._fault():
            raise CallError(fault)
        if recorder.activity.unused and (
            blind := recorder.unseen or (None if recorder.tape.exchanges else NO_CALL_SEEN)
        ):
            raise CallError(f"`tool_results` could not be applied: {blind}")

    def summary(self) -> TrialTraffic:
        recorder, saved = self.recorder, Spend.of(self._saved)
        return TrialTraffic(
            source=recorder.source,
            calls=recorder.live_calls + recorder.replayed_calls,
            replayed_calls=recorder.replayed_calls,
            saved_tokens=saved.tokens,
            saved_usd=saved.cost_usd,
            filled=list(self._filled),
            unseen=recorder.unseen and recorder.masked(recorder.unseen),
            compared=recorder.playback is not None and not recorder.unseen,
            differences=recorder.differences(),
        )

    def _price(self, spent: list[Spent]) -> list[Payment]:
        return price_reply(usage_of(spent), self._prices) if spent else []

    def _fault(self) -> str | None:
        if not (failure := self.recorder.failure):
            return None
        why_live = "" if self.recorder.was_capped else f" {self._why_it_was_live()}"
        return self.recorder.masked(f"not measured: {failure.reason}.{why_live}")

    def _why_it_was_live(self) -> str:
        recorder, playback = self.recorder, self.recorder.playback
        if recorder.needs_live_restart:
            return "Run with --live."
        if self._why_live:
            return self._why_live
        if not (playback and playback.replays):
            return "The baseline has no calls to replay for this trial: it is new or edited, or it was not recorded."
        if differences := recorder.differences():
            first = differences[0]
            return f"{first.summary}{f', only in {first.varies}' if first.varies else ''}:\n{first.diff}".rstrip(":\n")
        return (
            f"The baseline's recording has no answer for it, after {count(recorder.replayed_calls, 'replayed call')}."
        )
