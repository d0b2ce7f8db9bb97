"""The runner in this process, with a function in place of the agent."""

from contextlib import asynccontextmanager

from evalgate.scoring.services import start_services
from evalgate.trials.runner import TrialRunner


@asynccontextmanager
async def runner_with(ask, config, cases, environ):
    async with (
        config.workers(environ) as workers,
        start_services(config, cases, environ, workers, config.masker(environ)) as services,
    ):
        yield TrialRunner(services=services, ask=ask, concurrency=1)
