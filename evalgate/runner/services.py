"""Starts what a run needs beside the agent, and only that: workers, the judge and the embedding model."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from evalgate.agents.python import PythonAgent
from evalgate.checks.base import Check, JudgedCheck
from evalgate.checks.custom import PythonCheck
from evalgate.checks.similarity import SimilarTo
from evalgate.masking import Masker
from evalgate.runner.scoring import Scorers
from evalgate.suite.config import Config
from evalgate.workers import Workers


def masker_for(config: Config, environ: Mapping[str, str]) -> Masker:
    key_variables = (config.judge.key_variable, config.embeddings.api_key_env if config.embeddings else None)
    return Masker.from_environment(environ, filter(None, key_variables))


def open_workers(config: Config, environ: Mapping[str, str]) -> Workers:
    return Workers(config.root, config.agent.interpreter if isinstance(config.agent, PythonAgent) else None, environ)


@asynccontextmanager
async def open_scorers(
    config: Config,
    checks: Iterable[Check],
    workers: Workers,
    environ: Mapping[str, str],
    *,
    no_judge: bool,
    cache_dir: Path | None,
) -> AsyncIterator[Scorers]:
    """A missing key is a `UsageError` here, before any agent call."""
    kinds, functions = set(), set()
    for check in checks:
        kinds.add(type(check))
        if type(check) is PythonCheck:
            functions.add(check.value)
    scorers = Scorers(masker_for(config, environ))
    async with AsyncExitStack() as stack:
        if not no_judge and any(issubclass(kind, JudgedCheck) for kind in kinds):
            from evalgate.judge.judge import Judge

            judge = Judge(
                config.judge_model,
                config.judge,
                environ=environ,
                workers=workers,
                prices=config.prices,
                cache_dir=cache_dir,
            )
            scorers.judge = await stack.enter_async_context(judge)
        if SimilarTo in kinds:
            from evalgate.judge.embeddings import Embedder

            scorers.embedder = await stack.enter_async_context(Embedder(config.embeddings, environ))
        if functions:
            await workers.preload(sorted(functions))
        yield scorers
