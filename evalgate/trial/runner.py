"""One trial of one case: its tries, and each try's workspace, fixture and turns."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from evalgate.agents.base import Ask, Request
from evalgate.common.errors import CallError, UsageError
from evalgate.common.text import shorten_middle
from evalgate.providers.prices import Price
from evalgate.providers.retries import backoff
from evalgate.record.reply import Json, Reply, Turn
from evalgate.record.trial import Restart, Trial, worst
from evalgate.suite.cases import Case, Input
from evalgate.trial.context import AgentCall, CheckServices
from evalgate.trial.ledger import Ledger
from evalgate.trial.payments import needs_pricing, price_reply
from evalgate.trial.players import Player
from evalgate.trial.results import with_min_score
from evalgate.trial.scorecard import Scorecard
from evalgate.trial.users import RespondingUser, ScriptedUser, User, Utterance
from evalgate.trial.wire import Wire, untapped
from evalgate.trial.workspace import fill_workspace, temporary_workspace
from evalgate.workers import Session, WorkerLost, Workers

_ERROR_LIMIT = 4000

Respond = Callable[[Input | None, Request, Session, float], Awaitable[Turn]]


def asking(ask: Ask, *, timed: bool) -> Respond:
    """A `Respond` that calls the agent."""

    async def respond(given: Input | None, request: Request, session: Session, timeout: float) -> Turn:
        try:
            prompt = given.message() if given else None
        except UsageError as error:
            raise CallError(str(error)) from None
        started = time.perf_counter()
        reply = await ask(request, session, timeout)
        return Turn(prompt, reply, round(time.perf_counter() - started, 6) if timed else None)

    return respond


@dataclass(kw_only=True)
class TrialRunner:
    respond: Respond
    player_for: Callable[[Case], Player]
    workers: Workers
    services: CheckServices
    prices: Mapping[str, Price]
    concurrency: int
    timeout: float
    retries: int = 0
    fixture: str | None = None
    params: dict[str, Json] = field(default_factory=dict)
    live: bool = True  # stored replies have no workspace and no fixture
    reuses: bool = False  # the replies are the baseline's, so they cost nothing
    wire: Callable[[Case, Ledger, Session], AbstractAsyncContextManager[Wire]] = untapped

    def __post_init__(self) -> None:
        self._agent_calls = asyncio.Semaphore(self.concurrency)
        self._priced_models: set[str | None] = set(self.prices)

    async def run(self, case: Case, ledger: Ledger) -> Trial:
        """Begin a trial, or take up one that an earlier run left with an error or unfinished."""
        card = await self._take_up(case, ledger) if ledger.tries else None
        if card is None:
            async with self._agent_calls:
                card = await self._try_until_whole(case, ledger)
        is_whole = ledger.is_whole
        if is_whole and case.needs:
            await card.ask_models()  # outside the semaphore, so that other cases' agent calls go on
        trial = ledger.trial(with_min_score(case, ledger.standing(card.results)))
        trial.status = worst([result.effect for result in trial.checks]) if is_whole else "error"
        trial.reused = self.reuses
        if trial.traffic and trial.traffic.source == "replayed" and self.services.baseline_trials:
            trial.traffic.repeats_baseline = self.services.baseline_trials.has_every_miss(trial)
        return trial

    async def _take_up(self, case: Case, ledger: Ledger) -> Scorecard | None:
        """Score the replies that an earlier run stored. Returns None if the agent has to be called again."""
        card = await Scorecard.restore(case, self.services, ledger)
        await card.ask_models()
        all_scored = ledger.is_whole and all(result.status != "error" for result in card.results)
        return card if all_scored or card.is_undecided else None

    async def _try_until_whole(self, case: Case, ledger: Ledger) -> Scorecard:
        restart: Restart | None = "resume" if ledger.tries else None
        retries = 0
        while True:
            card, wire = await self._try(case, ledger, restart)
            lost = wire.lost_worker
            if ledger.is_whole:
                return card
            await card.score_final_misses()
            if not lost and (retries == self.retries or ledger.missed_a_gate or wire.is_hopeless):
                return card
            # What the agent said in this try has to be judged before another can take its place.
            await card.ask_models()
            if card.is_undecided or (ledger.missed_a_gate and not lost):
                return card
            restart, retries = ("redo", retries) if lost else ("retry", retries + 1)
            if not lost:
                await asyncio.sleep(backoff(retries))  # still in its slot, which eases the load on a provider

    async def _try(self, case: Case, ledger: Ledger, restart: Restart | None) -> tuple[Scorecard, Wire]:
        mask, error = self.services.masker.text, None
        async with (
            self.workers.session(isolated=restart == "redo") as session,
            self.wire(case, ledger, session) as wire,
        ):
            if restart == "redo":
                session.write_log(f"redone alone, after: {ledger.tries[-1].error}\n")
            ledger.begin_try(restart, wire.session_id)
            card = Scorecard(case, self.services, ledger)
            try:
                await self._converse(case, ledger, card, session, wire)
                wire.check()
            except (CallError, WorkerLost) as raised:
                error = raised
                wire.lost_worker |= isinstance(error, WorkerLost)
        message = shorten_middle(mask(str(error)), _ERROR_LIMIT) if error else None
        ledger.end_try(message, mask(session.log), card.unanswered and mask(card.unanswered))
        return card, wire

    async def _converse(self, case: Case, ledger: Ledger, card: Scorecard, session: Session, wire: Wire) -> None:
        timeout, user = case.timeout or self.timeout, self._user(case, ledger)
        messages: list[dict[str, str]] = []
        call = None
        async with AsyncExitStack() as stack:
            workspace = None
            if self.live and case.has_workspace:
                wire.note_workspace(workspace := stack.enter_context(temporary_workspace(wire.workspace_name)))
            while utterance := await user.speak(ledger.tries[-1].turns):
                given, request = utterance.given, self._request(case, ledger, utterance, messages, workspace)
                card.unanswered = request.prompt or None
                if workspace and given:
                    await fill_workspace(workspace, given)
                if self.live and not messages and (fixture := case.fixture or self.fixture):
                    await stack.enter_async_context(session.fixture(fixture, request.fields, timeout))
                turn = await wire.hear(given, self.respond(given, request, session, timeout))
                if not self.reuses:
                    await self._pay_for(turn.reply, ledger, wire)
                call = AgentCall(session, request.fields, timeout)
                if not await card.add(turn, call):
                    return
                asked = {"role": "user", "content": request.prompt}
                messages = [*messages, asked, {"role": "assistant", "content": turn.reply.output}]
            if call is None:
                raise CallError("the user ended the conversation before saying anything")
            await card.finish(call)

    def _request(
        self, case: Case, ledger: Ledger, utterance: Utterance, messages: list[dict[str, str]], workspace: Path | None
    ) -> Request:
        given, so_far = utterance.given, ledger.tries[-1]
        return Request(
            prompt=given.prompt if given else "",
            messages=messages,
            inputs=(given and given.inputs) or {},
            attachments=[str(file.path) for file in given.attachments] if given and given.attachments else [],
            workspace=str(workspace) if workspace else None,
            case=case.name,
            trial=ledger.identity.number,
            session_id=so_far.session_id,
            params=self.params,
            earlier_calls=[call.name for turn in so_far.turns for call in turn.reply.tool_calls or ()],
            next_prompt=utterance.next_prompt,
            expects=partial(case.expects_exception, len(so_far.turns) + 1),
        )

    def _user(self, case: Case, ledger: Ledger) -> User:
        if case.user:
            return RespondingUser(case, self.player_for(case), ledger, self.services.masker)
        return ScriptedUser(case)

    async def _pay_for(self, reply: Reply, ledger: Ledger, wire: Wire) -> None:
        try:
            if needs_pricing(reply) and reply.model not in self._priced_models:
                # In a thread, because loading the price list would inflate other trials' timings.
                await asyncio.to_thread(price_reply, replace(reply), self.prices)
                self._priced_models.add(reply.model)
        finally:
            for payment in wire.bill(price_reply(reply, self.prices)):
                ledger.pay(self.services.masker.data(payment) if payment.model else payment)
