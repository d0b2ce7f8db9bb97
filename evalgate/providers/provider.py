"""A configured provider: its driver, loaded in the background, behind the retry loop."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Self

from evalgate.common.errors import CallError, RunError
from evalgate.common.masking import Masker
from evalgate.common.text import shorten
from evalgate.providers.anthropic import AnthropicDriver
from evalgate.providers.driver import Completion, Driver
from evalgate.providers.openai import OpenAIDriver
from evalgate.providers.python import PythonDriver
from evalgate.providers.retries import Throttle, with_retries
from evalgate.providers.settings import OwnDriver, ProviderSettings
from evalgate.record.reply import Json
from evalgate.workers import Workers

_FAULT_LENGTH = 1000


class Provider:
    """An async context manager. Making one raises `MissingKey`; entering it does not wait for the driver."""

    def __init__(self, settings: ProviderSettings, environ: Mapping[str, str], workers: Workers) -> None:
        self.driver = _driver(settings, environ, workers)
        self._throttle = Throttle(settings.concurrency)
        self.masker = Masker.from_environment(environ, also=filter(None, [settings.key_variable]))

    async def __aenter__(self) -> Self:
        self._opening = asyncio.create_task(self.driver.open())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._opening.cancel()
        await asyncio.gather(self._opening, return_exceptions=True)
        await self.driver.close()

    async def ready(self) -> None:
        await asyncio.shield(self._opening)

    async def complete(self, body: dict[str, Json], timeout: float) -> Completion:
        """Raises `CallError` for a fault of this call, and `RunError` for one that no call would escape."""
        await self.ready()
        try:
            return await with_retries(partial(self.driver.send, body), self._throttle, timeout)
        except (CallError, RunError) as error:
            raise type(error)(self.brief(str(error))) from None

    def brief(self, fault: str) -> str:
        """A fault quotes the server, which may be long-winded and may repeat the key."""
        return shorten(self.masker.text(fault), _FAULT_LENGTH)


def _driver(settings: ProviderSettings, environ: Mapping[str, str], workers: Workers) -> Driver:
    if isinstance(settings.provider, OwnDriver):
        return PythonDriver(settings.provider.python, workers)
    return (OpenAIDriver if settings.provider == "openai" else AnthropicDriver)(settings, environ)
