"""An agent that is a prompt with no code around it."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated
from weakref import WeakKeyDictionary

from pydantic import AfterValidator, Field

from evalgate.agents.base import Agent, Ask, Request, Setting, read_attachment
from evalgate.agents.templates import check_placeholders, fill_text
from evalgate.common.errors import CallError, Location, RunError, UsageError
from evalgate.common.files import display, read_text
from evalgate.common.shapes import HARMLESS, Text
from evalgate.providers.driver import Completion, Prompt
from evalgate.providers.provider import Provider
from evalgate.providers.settings import ExtraBody, Headers, MissingKey, variables_in
from evalgate.record.reply import Json, Message, Reply
from evalgate.transcripts.spend import add_up
from evalgate.workers import Session


class ModelAgent(Agent):
    """A model on the judge's provider. A variant's `params` can replace its `model` and its `system` file."""

    kind = "model"
    can_be_observed = True

    model: Annotated[Text, HARMLESS]
    system: Annotated[Text | None, HARMLESS] = None
    user: Annotated[Text, AfterValidator(check_placeholders), HARMLESS] = "{prompt}"
    schema_file: Annotated[Text | None, HARMLESS] = Field(None, alias="schema")
    headers: Annotated[Headers, HARMLESS] = Field({})  # on top of the judge's, since the server is the same
    extra_body: Annotated[ExtraBody, HARMLESS] = Field({})  # in place of the judge's, since the model is another

    @property
    def secret_variables(self) -> list[str]:
        return list(variables_in(self.headers))

    def describe(self) -> str:
        return f"{self.model} with {self.system}" if self.system else self.model

    @asynccontextmanager
    async def start(self, setting: Setting) -> AsyncIterator[Ask]:
        @cache
        def instructions(file: str | None) -> str | None:
            return read_text(setting.root / file) if file else None

        instructions(self.system)
        provider = self._provider(setting)
        schema = _read_schema(setting.root / self.schema_file, provider) if self.schema_file else None
        # A request's `messages` hold the bare prompts, without the template and the images that were sent.
        threads: WeakKeyDictionary[Session, tuple[Message, ...]] = WeakKeyDictionary()

        async def ask(request: Request, session: Session, timeout: float, /) -> Reply:
            model = str(request.params.get("model", self.model))
            try:
                system = instructions(str(request.params.get("system", self.system) or ""))
            except UsageError as error:
                raise RunError(f"`params.system` names a file of instructions: {error}") from None
            said = (*(threads.get(session) or _given(request)), self._message(request))
            prompt = Prompt(model=model, system=system, messages=said, schema=schema)
            completion = await _complete(provider, prompt, timeout, setting, session)
            reply = self.read({"output": completion.text, "verbatim": True}, request)
            threads[session] = (*said, Message("assistant", reply.output))
            add_up([replace(completion.spent, model=model)], reply)
            return replace(reply, tool_calls=[])

        async with provider:
            await provider.ready()  # or the first calls would be timed with the client's import
            yield ask

    def _message(self, request: Request) -> Message:
        files = [read_attachment(Path(path)) for path in request.attachments]
        texts = [f"{file.name}:\n{file.data}" for file in files if not file.is_image]
        images = tuple(file for file in files if file.is_image)
        return Message("user", "\n\n".join([*texts, fill_text(self.user, request.fields)]), images)

    def _provider(self, setting: Setting) -> Provider:
        own = {"headers": setting.judge.headers | self.headers, "extra_body": self.extra_body}
        settings = setting.judge.model_copy(update={**own, "concurrency": setting.concurrency})
        try:
            return Provider(settings, setting.environ, setting.workers)
        except MissingKey as error:
            raise error.advising("a `model` agent needs it, so set it", setting.environ) from None


def _given(request: Request) -> list[Message]:
    return [Message("user" if each["role"] == "user" else "assistant", each["content"]) for each in request.messages]


async def _complete(
    provider: Provider, prompt: Prompt, timeout: float, setting: Setting, session: Session
) -> Completion:
    body = provider.body(prompt)
    try:
        if setting.recorders is None or not provider.driver.repeatable:
            completion = await provider.complete(body, timeout)
        else:
            from evalgate.traffic.completions import complete_recorded

            keys = {name: setting.environ.get(name, "") for name in setting.judge.secret_variables}
            completion = await complete_recorded(setting.recorders[session.id], provider, keys, body, timeout)
    except RunError as error:
        raise RunError(f"the agent's model ({prompt.model}) cannot be used: {error}") from None
    if completion.fault:
        raise CallError(provider.brief(completion.fault))
    return completion


def _read_schema(path: Path, provider: Provider) -> Json:
    try:
        schema = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        where = Location(display(path), error.lineno, error.colno)
        raise UsageError(f"expected a JSON Schema, written in JSON: {error.msg}", where) from None
    if not isinstance(schema, dict):
        raise UsageError("expected a JSON Schema, which is an object", Location(display(path)))
    try:
        return provider.driver.fit_schema(schema)
    except ValueError as error:
        raise UsageError(f"the provider cannot enforce this schema: {error}", Location(display(path))) from None
