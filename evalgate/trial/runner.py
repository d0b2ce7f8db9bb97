"""One trial of one case: its workspace, fixture, turns and retries."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from evalgate.agents.base import Ask, Request
from evalgate.common.errors import CallError, UsageError
from evalgate.common.text import shorten_middle
from evalgate.providers.prices import cost_usd
from evalgate.record.reply import Json, Reply, Turn
from evalgate.record.trial import Trial, worst
from evalgate.suite.cases import Case, Input
from evalgate.suite.config import Config
from evalgate.trial.scorecard import Scorecard
from evalgate.trial.scorers import Call, Scorers
from evalgate.workers import Session, WorkerLost, Workers

_ERROR_LIMIT = 4000

Respond = Callable[[Input | None, Request, Session, float], Awaitable[Turn]]


def asking(ask: Ask, config: Config, *, timed: bool) -> Respond:
    """Turns come from the agent."""

    async def respond(given: Input | None, request: Request, session: Session, timeout: float) -> Turn:
        try:
            prompt = given.message() if given else None
        except UsageError as error:
            raise CallError(str(error)) from None
        started = time.perf_counter()
        reply = await ask(request, session, timeout)
        seconds = round(time.perf_counter() - started, 6) if timed else None
        return Turn(prompt, priced(reply, config), seconds)

    return respond


def priced(reply: Reply, config: Config) -> Reply:
    if reply.cost_usd is None and reply.usage:
        reply.cost_usd = cost_usd(reply.model, reply.usage, config.prices)
    return reply


@dataclass(kw_only=True)
class TrialRunner:
    respond: Respond
    workers: Workers
    scorers: Scorers
    concurrency: int
    timeout: float
    retries: int = 0
    fixture: str | None = None
    params: dict[str, Json] = field(default_factory=dict)
    live: bool = True  # stored replies have no workspace and no fixture

    def __post_init__(self) -> None:
        self._agent_calls = asyncio.Semaphore(self.concurrency)

    async def run(self, case: Case, number: int, planned: bool) -> Trial:
        trial = Trial(case=case.name, trial=number, status="error", planned=planned)
        async with self._agent_calls:
            card = await self._try(case, trial)
            while trial.error and len(trial.retried) < self.retries and not card.missed_a_gate:
                trial.retried.append(trial.error)
                card = await self._try(case, trial)
        if not trial.error:
            await card.ask_models()  # outside the semaphore, so that other cases' agent calls go on
        card.apply_min_score()
        trial.turns, trial.checks, trial.rulings = card.turns, card.results, card.rulings
        trial.masked = card.is_masked
        trial.status = "error" if trial.error else worst(result.effect for result in card.results)
        return trial

    async def _try(self, case: Case, trial: Trial, lost: WorkerLost | None = None) -> Scorecard:
        card, mask = Scorecard(case, self.scorers, fresh=not trial.planned), self.scorers.masker.text
        trial.error = None
        try:
            async with self.workers.session(isolated=lost is not None) as session:
                if lost:
                    session.write_log(f"redone alone, after: {lost}\n")
                try:
                    await self._converse(case, trial.trial, card, session)
                except CallError as error:
                    trial.error = shorten_middle(mask(str(error)), _ERROR_LIMIT)
        except WorkerLost as loss:
            return await self._try(case, trial, loss)
        trial.session_id, trial.log = session.id, mask(session.log)
        return card

    async def _converse(self, case: Case, number: int, card: Scorecard, session: Session) -> None:
        timeout = case.timeout or self.timeout
        messages: list[dict[str, str]] = []
        async with AsyncExitStack() as stack:
            seeded = self.live and any(given.files is not None for given in case.inputs)
            workspace = stack.enter_context(_workspace()) if seeded else None
            for given, following in list(zip_longest(case.inputs, case.inputs[1:])) or [(None, None)]:
                request = Request(
                    prompt=given.prompt if given else "",
                    messages=messages,
                    inputs=(given and given.inputs) or {},
                    attachments=[str(file.path) for file in (given and given.attachments) or ()],
                    workspace=workspace,
                    case=case.name,
                    trial=number,
                    session_id=session.id,
                    params=self.params,
                    next_prompt=following.prompt if following else None,
                )
                if workspace and given and given.files:
                    _seed(Path(workspace), given.files)
                if self.live and not messages and (fixture := case.fixture or self.fixture):
                    await stack.enter_async_context(session.fixture(fixture, request.fields, timeout))
                turn = await self.respond(given, request, session, timeout)
                if not await card.add(turn, Call(session, request.fields, timeout)):
                    return
                said = [("user", request.prompt), ("assistant", turn.reply.output)]
                messages = [*messages, *({"role": role, "content": text} for role, text in said)]


@contextmanager
def _workspace() -> Iterator[str]:
    with TemporaryDirectory(prefix="evalgate-", ignore_cleanup_errors=True) as folder:
        yield str(Path(folder).resolve())


def _seed(workspace: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        path = workspace / name
        if not path.resolve().is_relative_to(workspace):
            raise CallError(f"a link that the agent made leads `{name}` out of the workspace")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        except OSError as error:
            raise CallError(f"cannot write `{name}` into the workspace: {error.strerror}") from None
