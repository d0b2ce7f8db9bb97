"""An agent that is a Python function."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Annotated

from evalgate.agents.base import Agent, Ask, Request, Setting
from evalgate.common.shapes import HARMLESS, FunctionName, Text
from evalgate.common.text import as_text
from evalgate.record.reply import Reply
from evalgate.workers import Extras, Raised, Session


class PythonAgent(Agent):
    """A sync or async function, given the prompt and whichever request fields its signature names."""

    kind = "python"
    can_be_observed = True

    python: Annotated[FunctionName, HARMLESS]
    interpreter: Annotated[Text | None, HARMLESS] = None

    def describe(self) -> str:
        return self.python

    @property
    def programs(self) -> list[str]:
        module = self.python.partition(":")[0].replace(".", "/")
        return [module, f"src/{module}"]

    @asynccontextmanager
    async def start(self, setting: Setting) -> AsyncIterator[Ask]:
        await setting.workers.preload([self.python])
        yield self._ask

    async def _ask(self, request: Request, session: Session, timeout: float, /) -> Reply:
        try:
            extras = Extras({"messages": request.messages}, None) if request.starts_from_messages else None
            value = await session.call(self.python, request.prompt, request.fields, timeout, extras)
        except Raised as error:
            reply = Reply(error.message, raised=error.classes)
            if request.expects and request.expects(reply):
                return reply
            if error.yielded is None or not as_text(error.yielded).strip():
                raise
            return replace(self.read(error.yielded, request, structured=True), fault=str(error))
        return self.read(value, request, structured=True)
