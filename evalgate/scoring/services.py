"""What checks can call on, started only if some case needs it."""

from collections.abc import AsyncIterator, Collection, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.common.masking import Masker
from evalgate.judge.embeddings import Embedder
from evalgate.judge.judge import Judge
from evalgate.providers.prices import cost_usd
from evalgate.record.reply import Json, Usage
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.workers import Workers


@dataclass(kw_only=True)
class Services:
    """If `judge` is None, the judge's checks are left out."""

    config: Config
    masker: Masker
    workers: Workers
    thread: Executor  # for the checks that may be slow
    judge: Judge | None = None
    embedder: Embedder | None = None
    params: dict[str, Json] = field(default_factory=dict)  # of the variant


@asynccontextmanager
async def start_services(
    config: Config,
    cases: Collection[Case],
    environ: Mapping[str, str],
    workers: Workers,
    masker: Masker,
    *,
    no_judge: bool = False,
    cache_dir: Path | None = None,
    has_verdicts: bool = False,
) -> AsyncIterator[Services]:
    """A missing key is a `UsageError`, unless the run `has_verdicts` to replay and so may need none."""
    needs = {need for case in cases for need in case.needs}
    async with AsyncExitStack() as stack:
        stack.callback((thread := ThreadPoolExecutor(1)).shutdown, wait=False)
        services = Services(config=config, masker=masker, workers=workers, thread=thread)
        if "judge" in needs and not no_judge:
            judge = Judge(
                config.judge_model,
                config.judge,
                environ=environ,
                workers=workers,
                prices=config.prices,
                cache_dir=cache_dir,
                on_demand=has_verdicts,
            )
            services.judge = await stack.enter_async_context(judge)
            if config.max_cost_usd:  # load the price list now, so that no verdict is bought before it can be counted
                cost_usd(config.judge_model, Usage(1, 1), config.prices)
        if "embedder" in needs:
            services.embedder = await stack.enter_async_context(Embedder(config.embeddings, environ, config.prices))
        yield services


def custom_checks(cases: Collection[Case]) -> list[str]:
    """The functions to import before any trial, so that a broken one stops the run."""
    return sorted({name for case in cases for _, check in case.checks for name in check.functions()})
