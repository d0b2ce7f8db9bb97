"""One trial of one case: its tries, and each try's workspace, fixture and turns."""

import asyncio
import re
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, aclosing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from evalgate.agents.base import Ask, Request, Reserves
from evalgate.common.errors import CallError, UsageError
from evalgate.common.text import shorten_middle
from evalgate.providers.billing import needs_pricing, price_reply, reprice
from evalgate.providers.outages import is_passing_failure
from evalgate.providers.retries import backoff
from evalgate.record.journal import Began, Ended, Paid, Played
from evalgate.record.reply import Message, Reply, Turn
from evalgate.record.trial import Restart, Trial
from evalgate.scoring.context import AgentCall, Judging
from evalgate.scoring.results import with_min_score
from evalgate.scoring.scorecard import Scorecard, Scores
from evalgate.scoring.services import Services
from evalgate.suite.cases import Case, Input
from evalgate.suite.inputs import Folder
from evalgate.transcripts import mark_tool_errors
from evalgate.trials.ledger import Ledger
from evalgate.trials.reuse import Replies
from evalgate.trials.users import Player, PythonPlayer, inputs
from evalgate.workers import Session, WorkerLost

if TYPE_CHECKING:
    from evalgate.traffic.observation import Observation
    from evalgate.traffic.run_recorder import RunRecorder


@contextmanager
def temporary_workspace(name: str | None = None) -> Iterator[Path]:
    """A fresh folder that is removed afterwards. It takes `name`, that of a recorded workspace, if that is free."""
    with TemporaryDirectory(prefix="evalgate-", ignore_cleanup_errors=True) as folder:
        fresh = Path(folder).resolve()
        if not (name and re.fullmatch(r"evalgate-\w+", name) and _make(named := fresh.with_name(name))):
            yield fresh
            return
        try:
            yield named
        finally:
            with suppress(OSError):
                named.rename(fresh / name)  # move it inside the temporary directory, which removes it


def _make(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(0o700)
        return True
    return False


async def fill_workspace(workspace: Path, given: Input) -> None:
    if given.folder:
        await asyncio.to_thread(_copy, given.folder, workspace)  # in a thread, to spare other trials' timings
    for name, text in (given.files or {}).items():
        with _writing(workspace, name) as path:
            path.write_bytes(text.encode())


def _copy(folder: Folder, workspace: Path) -> None:
    for name in folder.files:
        with _writing(workspace, name) as path:
            shutil.copyfile(folder.path / name, path)
            path.chmod((folder.path / name).stat().st_mode | stat.S_IWUSR)  # a checkout may be read-only


@contextmanager
def _writing(workspace: Path, name: str) -> Iterator[Path]:
    path = workspace / name
    if not path.resolve().is_relative_to(workspace):
        raise CallError(f"a link that the agent made leads `{name}` out of the workspace")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
    except OSError as error:
        raise CallError(f"cannot write `{name}` into the workspace: {error.strerror}") from None


def _message(given: Input | None) -> Message | None:
    try:
        return given.message() if given else None
    except UsageError as error:
        raise CallError(str(error)) from None


_ERROR_LIMIT = 4000


class _Outcome(NamedTuple):
    card: Scorecard
    lost_worker: bool  # it died, perhaps through another trial's fault
    is_final: bool  # a retry would end the same way, or could hide a miss


@dataclass(kw_only=True)
class TrialRunner:
    services: Services
    ask: Ask | None  # None if no trial calls the agent
    concurrency: int
    replies: Replies = field(default_factory=Replies)
    model_player: Player | None = None
    recorder: "RunRecorder | None" = None

    def __post_init__(self) -> None:
        self._config = self.services.config
        self._agent_calls = asyncio.Semaphore(self.concurrency)
        self._priced_models: set[str | None] = set(self._config.prices)
        self._python_player = PythonPlayer(self.services.workers, self._config.timeout)

    async def run(self, case: Case, ledger: Ledger) -> Trial:
        """Begin a trial, or take up one that an earlier run left with an error or unfinished."""
        began_live = any(payment.role == "agent" for payment in ledger.payments)  # in the run that this resumes
        is_stored = self.ask is None or (ledger.identity in self.replies.usable and not began_live)
        card = await self._take_up(case, ledger) if ledger.tries else None
        if card is None:
            async with self._agent_calls:
                card = await self._try_until_whole(case, ledger, is_stored=is_stored)
        if ledger.is_whole:
            await card.ask_models()  # outside the semaphore, so that other cases' agent calls go on
        trial = ledger.trial(with_min_score(case, ledger.standing(card.results)))
        if case.messages:
            trial.messages = self.services.masker.data([Message(each.role, each.content) for each in case.messages])
        trial.status = Scores(trial.checks, trial.error).status
        trial.differs_in = None if is_stored else self.replies.other_calls(trial)
        trial.origin, trial.proven = (self.replies.origin, ()) if is_stored else self.replies.weigh(trial)
        return trial

    def _scorecard(self, case: Case, ledger: Ledger) -> Scorecard:
        known = self.replies.rulings(ledger.identity) if "judge" in case.needs else ()
        card = Scorecard(case, self.services, ledger.add, Judging(known, fresh=ledger.purpose != "planned"))
        card.missed_a_gate = ledger.missed_a_gate
        return card

    async def _take_up(self, case: Case, ledger: Ledger) -> Scorecard | None:
        """Score the replies that an earlier run stored. Returns None if the agent has to be called again."""
        card = self._scorecard(case, ledger)
        await card.restore(ledger.tries[-1])
        await card.ask_models()
        all_scored = ledger.is_whole and all(result.status != "error" for result in card.results)
        return card if all_scored or card.is_undecided else None

    async def _try_until_whole(self, case: Case, ledger: Ledger, *, is_stored: bool) -> Scorecard:
        restart: Restart | None = "resume" if ledger.tries else None
        retries, most_retries = 0, 0 if is_stored or self._config.agent.is_recorded else self._config.retries
        while True:
            card, lost, is_final = await self._try(case, ledger, restart, is_stored=is_stored)
            if ledger.is_whole:
                return card
            await card.score_final_misses()
            if not lost and (retries == most_retries or card.missed_a_gate or is_final):
                return card
            # What the agent said in this try has to be judged before another can take its place.
            await card.ask_models()
            if card.is_undecided or (card.missed_a_gate and not lost):
                return card
            restart, retries = ("redo", retries) if lost else ("retry", retries + 1)
            if not lost:
                await asyncio.sleep(backoff(retries))  # still in its slot, which eases the load on a provider

    async def _try(self, case: Case, ledger: Ledger, restart: Restart | None, *, is_stored: bool) -> _Outcome:
        mask, error, card = self.services.masker.text, None, self._scorecard(case, ledger)
        async with (
            self.services.workers.session(isolated=restart == "redo") as session,
            self.recorder.observe(ledger.identity, ledger.purpose, session.id, case.stand_ins(), ledger.add)
            if self.recorder and not is_stored
            else nullcontext() as observed,
        ):
            if restart == "redo":
                session.write_log(f"redone alone, after: {ledger.tries[-1].error}\n")
            ledger.add(Began(restart, observed.session_id if observed else session.id))
            try:
                if is_stored:
                    await self._check_stored(case, ledger, card, session)
                else:
                    await self._converse(case, ledger, card, session, observed)
                if observed:
                    observed.check()
            except (CallError, WorkerLost) as raised:
                error = raised
        message = shorten_middle(mask(str(error)), _ERROR_LIMIT) if error else None
        provider_failed = bool(error and observed and observed.provider_failed) or is_passing_failure(error)
        asked = self.services.masker.data(card.unanswered or Message("user", ""))
        ledger.add(Ended(message, mask(session.log), asked.text or None, provider_failed, asked.attachments))
        lost_worker = isinstance(error, WorkerLost) or bool(observed and observed.lost_worker)
        # What the agent did may be why it broke, and only the end of this try could have shown that to the gate.
        hides_a_miss = bool(error) and not provider_failed and card.lacks_a_custom_gate
        return _Outcome(card, lost_worker, hides_a_miss or bool(observed and observed.is_hopeless))

    async def _check_stored(self, case: Case, ledger: Ledger, card: Scorecard, session: Session) -> None:
        turns, play = self.replies.conversation(case, ledger.identity)
        if play:
            ledger.add(Played(play))
            card.follow(play)
        for turn in turns if self.replies.origin == "graded" else ():  # under today's `tool_error` and `prices`
            mark_tool_errors(turn.reply, self._config.agent.tool_error)
            reprice(turn.reply, self._config.prices)
            await self._pay_for(turn.reply, ledger, None)
        await card.add_all(turns, ledger.identity, session)

    async def _converse(
        self, case: Case, ledger: Ledger, card: Scorecard, session: Session, observed: "Observation | None"
    ) -> None:
        counterparts = observed.counterparts if observed else None
        if counterparts:
            card.judge_as(counterparts.as_recorded)
        timeout, attempt, call = case.timeout or self._config.timeout, ledger.tries[-1], None
        player = self.model_player if self.model_player and case.has_model_as_user else self._python_player
        async with AsyncExitStack() as stack:
            workspace = None
            if case.has_workspace:
                workspace = stack.enter_context(temporary_workspace(observed.workspace_name if observed else None))
                if observed:
                    observed.recorder.note_workspace(workspace)
            async for given in await stack.enter_async_context(
                aclosing(inputs(case, player, ledger, self.services.masker, counterparts))
            ):
                card.follow(attempt.user)
                request = card.request(given, ledger.identity, attempt.session_id, workspace)
                card.unanswered = Message("user", request.prompt)  # in case its files cannot be read
                card.unanswered = prompt = _message(given)
                if workspace and given:
                    await fill_workspace(workspace, given)
                if call is None and isinstance(self.ask, Reserves):
                    await stack.enter_async_context(self.ask.reserve(request, session))
                if call is None and (fixture := case.fixture or self._config.fixture):
                    await stack.enter_async_context(session.fixture(fixture, request.fields, timeout))
                turn = await self._ask(prompt, request, session, timeout, observed)
                await self._pay_for(turn.reply, ledger, observed)
                call = AgentCall(session, request.fields, timeout)
                if not await card.add(turn, call):
                    return
            if call is None:
                raise CallError("the user ended the conversation before saying anything")
            await card.finish(call)

    async def _ask(
        self, prompt: Message | None, request: Request, session: Session, timeout: float, observed: "Observation | None"
    ) -> Turn:
        async def answer() -> Turn:
            assert self.ask
            started = time.perf_counter()
            reply = await self.ask(request, session, timeout)
            return Turn(
                prompt, reply, None if self._config.agent.is_recorded else round(time.perf_counter() - started, 6)
            )

        return await (observed.hear(prompt, answer(), timeout) if observed else answer())

    async def _pay_for(self, reply: Reply, ledger: Ledger, observed: "Observation | None") -> None:
        try:
            if needs_pricing(reply) and reply.model not in self._priced_models:
                # In a thread, because loading the price list would inflate other trials' timings.
                await asyncio.to_thread(price_reply, replace(reply), self._config.prices)
                self._priced_models.add(reply.model)
        finally:
            if observed:  # the wire outweighs a lower figure of the agent's own
                reprice(reply, self._config.prices)
            payments = price_reply(reply, self._config.prices)
            for payment in observed.bill(payments) if observed else payments:
                ledger.add(Paid(self.services.masker.data(payment)))
