"""What one try's model calls mean for its replies, its bill and its errors."""

from collections.abc import Awaitable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from evalgate.checks.tool_names import names_tool
from evalgate.common.errors import CallError
from evalgate.common.text import count, listing, quote
from evalgate.providers.prices import price_call
from evalgate.record.reply import Reply, Turn
from evalgate.record.traffic import Filled, TrialTraffic
from evalgate.record.trial import Payment, Spend
from evalgate.suite.cases import Case, Input
from evalgate.suite.tool_results import ToolResult
from evalgate.traffic.activity import StandIn
from evalgate.traffic.playback import Playback
from evalgate.traffic.replies import NO_CALL_SEEN, fill_reply, usage_of
from evalgate.traffic.tap import Heard, Tap
from evalgate.traffic.tape import Tape
from evalgate.transcripts.events import Spent
from evalgate.trial.ledger import Ledger
from evalgate.trial.payments import price_reply, split_bill
from evalgate.trial.wire import Wire
from evalgate.workers import WorkerLost

if TYPE_CHECKING:
    from evalgate.trial.tapping import Tapping


class TappedWire(Wire):
    def __init__(self, run: "Tapping", case: Case, ledger: Ledger, session_id: str, playback: Playback | None) -> None:
        recorded = playback.tape if playback and playback.replays else None
        # With the baseline's id, the agent could find that old conversation. So the id is reused only if a recorded
        # response contains it.
        session_id = recorded.session_id if recorded and "session_id" in recorded.echoes else session_id
        super().__init__(session_id, recorded.workspace if recorded else None)
        tape = Tape(case=case.name, trial=ledger.identity.number, session_id=session_id)
        self.tap = Tap(tape, playback, list(_stand_ins(case)), run.masker, replaying=run.replaying)
        self.broke = False  # the agent raised or timed out
        self._run, self._ledger = run, ledger
        self._filled: dict[Filled, None] = {}
        self._unbilled: Heard | None = None
        self._saved: list[Payment] = []
        self._costs: list[float] = []  # of the unbilled turn's live calls, as far as they have been priced
        if ledger.keeper:
            self.tap.cap_reached = ledger.keeper.watch_spending(ledger.identity, self._unbilled_usd)

    def _unbilled_usd(self) -> float:
        if self._unbilled is None:
            return 0
        self._costs += [price_call(each, self._run.prices) or 0 for each in self._unbilled.live[len(self._costs) :]]
        return sum(self._costs)

    def note_workspace(self, workspace: Path) -> None:
        self.tap.note_workspace(workspace)

    async def hear(self, given: Input | None, answering: Awaitable[Turn]) -> Turn:
        tap = self.tap
        self._unbilled = heard = tap.begin_turn(given.prompt if given else "")
        self._costs = []
        try:
            turn = await answering
        except (CallError, WorkerLost) as error:
            self.broke = True
            if not (heard.chats or tap.failure):
                raise
            self.lost_worker = isinstance(error, WorkerLost)
            turn = Turn(given.message() if given else None, Reply("", fault=str(error)))
        finally:
            tap.turn = None
        self._filled |= dict.fromkeys(fill_reply(turn.reply, tap, heard, self._run.tool_error))
        turn.reply.fault = self._fault() or turn.reply.fault
        if turn.seconds is not None:  # add the recorded waits, or a replayed turn would pass any time limit
            turn.seconds = round(turn.seconds + heard.replayed_seconds, 6)
        return turn

    def bill(self, payments: list[Payment]) -> list[Payment]:
        heard, self._unbilled = self._unbilled, None
        if heard and heard.replayed:
            payments, saved = split_bill(payments, self._price(heard.live), self._price(heard.replayed))
            self._saved += saved
        elif heard and self.tap.failure and not heard.live:  # every call was refused
            payments = []
        return payments

    def pay_the_rest(self) -> None:
        """Pay for the calls of a turn that ended before it was billed."""
        heard, self._unbilled = self._unbilled, None
        if heard:
            self._saved += self._price(heard.replayed)
            for payment in self._price(heard.live):
                self._ledger.pay(self._run.masker.data(payment))

    def check(self) -> None:
        tap = self.tap
        if self._run.placeholders and tap.playback and not (tap.tape.exchanges or tap.failure):
            tap.fail(f"no model call was seen, and {listing(list(self._run.placeholders))} is not set", is_final=True)
        if fault := self._fault():
            raise CallError(fault)
        if tap.activity.unused and (blind := tap.unseen or (None if tap.tape.exchanges else NO_CALL_SEEN)):
            raise CallError(f"`tool_results` could not be applied: {blind}")

    def summary(self) -> TrialTraffic:
        tap, saved = self.tap, Spend.of(self._saved)
        return TrialTraffic(
            source=tap.source,
            calls=tap.live_calls + tap.replayed_calls,
            replayed_calls=tap.replayed_calls,
            saved_tokens=saved.tokens,
            saved_usd=saved.cost_usd,
            filled=list(self._filled),
            unseen=tap.unseen and tap.masked(tap.unseen),
            compared=tap.playback is not None and not tap.unseen,
            differences=tap.differences(),
        )

    def _price(self, spent: list[Spent]) -> list[Payment]:
        return price_reply(usage_of(spent), self._run.prices) if spent else []

    def _fault(self) -> str | None:
        self._run.record.stranded |= self.tap.stranded
        if not (failure := self.tap.failure):
            return None
        self.is_hopeless = failure.is_final
        why_live = "" if self.tap.was_capped else f" {self._why_it_was_live()}"
        return self.tap.masked(f"not measured: {failure.reason}.{why_live}")

    def _why_it_was_live(self) -> str:
        tap, playback = self.tap, self.tap.playback
        if self._ledger.purpose != "planned":
            return "A further trial is always live."
        if tap.stranded:
            return "Run with --live."
        if self._run.why_live:
            return f"Nothing is replayed, since {self._run.why_live}."
        if not (playback and playback.replays):
            return "The baseline has no calls to replay for this trial: it is new or edited, or it was not recorded."
        if differences := tap.differences():
            first = differences[0]
            return f"{first.summary}{f', only in {first.varies}' if first.varies else ''}:\n{first.diff}".rstrip(":\n")
        return f"The baseline's recording has no answer for it, after {count(tap.replayed_calls, 'replayed call')}."


def _stand_ins(case: Case) -> Iterator[StandIn]:
    for tool, entries in (case.tool_results or {}).items():
        yield from (_stand_in(tool, entry) for entry in entries)


def _stand_in(tool: str, entry: ToolResult) -> StandIn:
    return StandIn(
        label=f"`{tool}({quote(entry.args, 80)})`" if entry.args else f"`{tool}`",
        fits=lambda name, args: names_tool(tool, name) and entry.fits(args),
        told=entry.error or entry.result,
        failed=entry.error is not None,
        times=entry.times,
    )
