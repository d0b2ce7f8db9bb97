"""A configured provider: its driver, loaded in the background, behind the retry loop."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Self

from evalgate.common.errors import CallError, RunError
from evalgate.common.masking import Masker
from evalgate.common.text import as_text, shorten
from evalgate.providers.anthropic import AnthropicDriver
from evalgate.providers.driver import Completion, Driver, Prompt
from evalgate.providers.endpoint import TryAgain, check_client
from evalgate.providers.openai import OpenAIDriver
from evalgate.providers.retries import Breaker, Outage, Throttle, with_retries
from evalgate.providers.settings import MissingKey, OwnDriver, ProviderSettings
from evalgate.record.reply import Json, Spent
from evalgate.workers import Workers

_FAULT_LENGTH = 1000
_TRIES_AT_THE_SCHEMA = 3  # each is paid for


class Provider:
    """An async context manager. Making one may raise `MissingKey`, and entering it `RunError`.

    With `on_demand`, the driver is loaded and the key is required only when the first call is made.
    Without `preload`, the key is required at once, and only the loading waits for a call.
    """

    def __init__(
        self,
        settings: ProviderSettings,
        environ: Mapping[str, str],
        workers: Workers,
        *,
        on_demand: bool = False,
        preload: bool = True,
    ) -> None:
        self._on_demand, self._preload = on_demand, preload
        self._opening: asyncio.Task[None] | None = None
        self._missing_key: MissingKey | None = None
        self.masker = Masker.from_environment(environ, also=settings.secret_variables)
        try:
            self.driver = _driver(settings, environ, workers, self.masker)
            if not on_demand:
                self.driver.find_credentials()
        except MissingKey as error:
            if not on_demand:
                raise
            # This driver only builds request bodies, and is never opened.
            placeholders = dict.fromkeys(settings.secret_variables, "none")
            self.driver = _driver(settings, {**environ, **placeholders}, workers, self.masker)
            self._missing_key = error
        # A header can send a request to another model, as a gateway's do.
        self.endpoint = " ".join([self.driver.endpoint, *map(": ".join, sorted(settings.headers.items()))])
        self._extra_body = settings.extra_body
        self._throttle, self._breaker = Throttle(settings.concurrency), Breaker()

    async def __aenter__(self) -> Self:
        if not (self._missing_key or isinstance(self.driver, PythonDriver)):
            await check_client()
        if self._on_demand:
            return self
        if self.driver.opens_first:
            await self.ready()
        elif self._preload:
            self._open()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._opening:
            self._opening.cancel()
            await asyncio.gather(self._opening, return_exceptions=True)
        await self.driver.close()

    async def ready(self) -> None:
        try:
            if self._missing_key:
                raise self._missing_key
            await asyncio.shield(self._open())
        except MissingKey as error:
            raise CallError(f"this request is new, so it needs a live call, and {error}") from None

    def _open(self) -> asyncio.Task[None]:
        self._opening = self._opening or asyncio.create_task(self.driver.open())
        return self._opening

    def body(self, prompt: Prompt) -> dict[str, Json]:
        return _merged(self.driver.body(prompt), self._extra_body)

    async def complete(self, body: dict[str, Json], timeout: float, read: Callable[[str], object] = str) -> Completion:
        """Raises `CallError` for a fault of this call, and `RunError` for one that no call would escape.

        A text that `read` refuses with a `CallError` is asked for again, and the last one is returned as it is.
        """
        await self.ready()
        answers: list[Completion] = []
        paid_for: list[Spent] = []

        async def send(seconds_left: float) -> None:
            while not answers or (len(answers) < _TRIES_AT_THE_SCHEMA and _is_off_schema(answers[-1], read)):
                try:
                    answers.append(await self.driver.send(body, seconds_left))
                except TryAgain as fault:
                    paid_for.extend([fault.spent] if fault.spent.usage else [])
                    raise
                paid_for.append(answers[-1].spent)

        try:
            with self._breaker.guarding():
                await with_retries(send, self._throttle, timeout)
        except (CallError, RunError) as error:
            if isinstance(error, RunError) or not paid_for:
                kind = next(kind for kind in (RunError, Outage, CallError) if isinstance(error, kind))
                raise kind(self.brief(str(error))) from None
            answers = answers or [Completion(fault=str(error))]
        return replace(answers[-1], spent=Spent.of(paid_for), rejected=tuple(each.text for each in answers[:-1]))

    def brief(self, fault: str) -> str:
        """A fault quotes the server, which may be long-winded and may repeat the key."""
        return shorten(self.masker.text(fault), _FAULT_LENGTH)


def _is_off_schema(completion: Completion, read: Callable[[str], object]) -> bool:
    if completion.fault:
        return completion.off_schema
    try:
        read(completion.text)
    except CallError:
        return True
    return False


def _driver(settings: ProviderSettings, environ: Mapping[str, str], workers: Workers, masker: Masker) -> Driver:
    if isinstance(settings.provider, OwnDriver):
        return PythonDriver(settings.provider.python, workers)
    if settings.provider == "openai":
        return OpenAIDriver(settings, environ)
    return AnthropicDriver(settings, environ, masker)


def _merged(body: dict[str, Json], changes: Mapping[str, Json]) -> dict[str, Json]:
    """Mappings merge at every depth, and null takes a field out."""
    merged = dict(body)
    for name, change in changes.items():
        if change is None:
            merged.pop(name, None)
        elif isinstance(change, dict) and isinstance(merged.get(name), dict):
            merged[name] = _merged(merged[name], change)
        else:
            merged[name] = change
    return merged


class PythonDriver(Driver):
    """The user's own driver: a function that runs in a worker, as an agent does."""

    repeatable = False  # its code can change

    def __init__(self, target: str, workers: Workers) -> None:
        self.endpoint = target
        self._workers = workers

    def body(self, prompt: Prompt) -> dict[str, Json]:
        *earlier, last = prompt.messages
        return {
            "model": prompt.model,
            "system": prompt.system,
            "messages": [{"role": message.role, "content": message.text} for message in earlier],
            "prompt": last.text,
            "images": [asdict(image) for message in prompt.messages for image in message.attachments],
            "schema": prompt.schema,
        }

    async def send(self, body: dict[str, Json], timeout: float) -> Completion:
        return Completion(text=as_text(await self._workers.call(self.endpoint, body["prompt"], body, timeout)))

    async def open(self) -> None:
        await self._workers.preload([self.endpoint])
