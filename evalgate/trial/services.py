"""Starts what the cases need, and only that: workers, the judge, the embedding model and the agent."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import field
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from evalgate.agents.base import Setting
from evalgate.agents.python import PythonAgent
from evalgate.checks.base import Service
from evalgate.common.env_files import find_env_files
from evalgate.common.files import state_dir
from evalgate.common.masking import Masker, find_secrets
from evalgate.common.records import record
from evalgate.providers.prices import cost_usd
from evalgate.record.journal import TrialId
from evalgate.record.reply import Json, Usage
from evalgate.record.trial import Trial
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.trial.baseline_trials import BaselineTrials
from evalgate.trial.computing import Computer
from evalgate.trial.context import CheckServices
from evalgate.trial.players import Player, StoredPlayer
from evalgate.trial.players.python import PythonPlayer
from evalgate.trial.runner import Respond, TrialRunner, asking
from evalgate.trial.wire import untapped
from evalgate.workers import Workers

if TYPE_CHECKING:
    from evalgate.trial.tapping import Tapping


_masker_of = lru_cache(8)(Masker)


def masker_for(config: Config, environ: Mapping[str, str]) -> Masker:
    """Every part of a run gets the same one, so that what one learns on the wire is masked by all."""
    of_embeddings = config.embeddings.api_key_env if config.embeddings else None
    named = [*config.judge.secret_variables, *config.agent.secret_variables, of_embeddings]
    env_files = find_env_files(config.root, config.agent.programs)
    return _masker_of(find_secrets(environ, filter(None, named), env_files))


def open_workers(config: Config, environ: Mapping[str, str], tapping: "Tapping | None" = None) -> Workers:
    interpreter = config.agent.interpreter if isinstance(config.agent, PythonAgent) else None
    return Workers(config.root, interpreter, environ, tapping.switchboard if tapping else None)


class StoredReplies(NamedTuple):
    """Replies that exist already, in place of the agent."""

    respond: Respond
    trial_of: Callable[[TrialId], Trial | None] = lambda identity: None  # for the messages of a played user


@record
class Services:
    config: Config
    environ: Mapping[str, str]
    stored_replies: StoredReplies | None = None
    recorded: bool = False  # the agent only reads transcripts
    concurrency: int | None = None
    params: dict[str, Json] = field(default_factory=dict)
    no_judge: bool = False
    no_cache: bool = False
    baseline_trials: BaselineTrials | None = None  # whose verdicts are replayed, so that the judge may need no key
    tapping: "Tapping | None" = None

    @asynccontextmanager
    async def runner(self, cases: Collection[Case]) -> AsyncIterator[TrialRunner]:
        """Start the services and yield a runner. A missing key or program is a `UsageError`, before any agent call."""
        config, live = self.config, self.stored_replies is None
        concurrency = self.concurrency or config.concurrency
        calling = (check for case in cases if "worker" in case.needs for _, check in case.checks)
        functions = {function for check in calling for function in check.functions()}
        functions |= {fixture for case in cases if live and (fixture := case.fixture or config.fixture)}
        functions |= {case.user.python for case in cases if live and case.user and case.user.python}
        tapping = self.tapping
        environ = tapping.agent_environment if tapping else self.environ
        async with AsyncExitStack() as stack:
            workers = await stack.enter_async_context(open_workers(config, environ, tapping))
            # The judge comes first, so that its client loads while the agent starts.
            services = await self._for_checks({need for case in cases for need in case.needs}, workers, stack)
            player_for = await self._players(cases, workers, stack)
            if self.stored_replies:
                respond = self.stored_replies.respond
            else:
                setting = Setting(
                    root=config.root,
                    environ=environ,
                    workers=workers,
                    judge=config.judge,
                    concurrency=concurrency,
                    masker=services.masker,
                    taps=tapping.switchboard.taps if tapping else None,
                )
                ask = await stack.enter_async_context(config.agent.start(setting))
                respond = asking(ask, timed=not self.recorded)
            await workers.preload(sorted(functions))
            yield TrialRunner(
                respond=respond,
                player_for=player_for,
                workers=workers,
                services=services,
                prices=config.prices,
                concurrency=concurrency,
                timeout=config.timeout,
                retries=config.retries if live and not self.recorded else 0,
                fixture=config.fixture,
                params=self.params,
                live=live,
                wire=tapping.wire if tapping else untapped,
            )

    async def _players(
        self, cases: Collection[Case], workers: Workers, stack: AsyncExitStack
    ) -> Callable[[Case], Player]:
        if stored := self.stored_replies:
            return lambda case: StoredPlayer(stored.trial_of)
        function = PythonPlayer(workers, self.config.timeout)
        if not any(case.has_model_as_user for case in cases if case.user):
            return lambda case: function
        from evalgate.trial.players.model import ModelPlayer

        model = await stack.enter_async_context(ModelPlayer(self.config, self.environ, workers, self.baseline_trials))
        return lambda case: model if case.has_model_as_user else function

    async def _for_checks(self, needs: Collection[Service], workers: Workers, stack: AsyncExitStack) -> CheckServices:
        config, computer = self.config, await stack.enter_async_context(Computer(self.environ))
        services = CheckServices(masker_for(config, self.environ), computer, baseline_trials=self.baseline_trials)
        if "judge" in needs and not self.no_judge:
            from evalgate.judge.judge import Judge

            cache_dir = None if self.no_cache else state_dir() / "cache"
            judge = Judge(
                config.judge_model,
                config.judge,
                environ=self.environ,
                workers=workers,
                prices=config.prices,
                cache_dir=cache_dir,
                on_demand=self.baseline_trials is not None,
            )
            services.judge = await stack.enter_async_context(judge)
            services.judge_model = config.judge.name(config.judge_model)
            if config.max_cost_usd:  # load the price list now, so that no verdict is bought before it can be counted
                cost_usd(config.judge_model, Usage(1, 1), config.prices)
        if "embedder" in needs:
            from evalgate.judge.embeddings import Embedder

            embedder = Embedder(config.embeddings, self.environ, config.prices)
            services.embedder = await stack.enter_async_context(embedder)
        return services
