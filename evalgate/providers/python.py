"""The user's own driver: a function that runs in a worker, as an agent does."""

from dataclasses import asdict

from evalgate.common.text import as_text
from evalgate.providers.driver import Completion, Driver, Prompt
from evalgate.record.reply import Json
from evalgate.workers import Workers


class PythonDriver(Driver):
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
