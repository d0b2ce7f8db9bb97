"""Puts questions to the judge, one fresh request each, unless the baseline or the cache has the verdict."""

import asyncio
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from evalgate.common.errors import CallError, MissingEvidence, RunError
from evalgate.common.files import replacing
from evalgate.judge.question import Question, build_prompt, quotations
from evalgate.judge.settings import JudgeSettings
from evalgate.judge.verdict import Verdict, read_verdict, refuse_a_second_chance
from evalgate.providers.driver import Prompt
from evalgate.providers.prices import Price, price_call
from evalgate.providers.provider import Provider
from evalgate.providers.settings import MissingKey
from evalgate.record.reply import Json, Usage
from evalgate.record.trial import Ruling
from evalgate.workers import Workers


class Judge:
    """An async context manager. The provider's client loads in the background, while the agent is being called."""

    def __init__(
        self,
        model: str,
        settings: JudgeSettings,
        *,
        environ: Mapping[str, str],
        workers: Workers,
        prices: Mapping[str, Price],
        cache_dir: Path | None,
        on_demand: bool = False,
    ) -> None:
        # Once there is a cache, it may hold every verdict, and then no client is needed.
        may_be_cached = cache_dir is not None and cache_dir.is_dir() and isinstance(settings.provider, str)
        try:
            self._provider = Provider(settings, environ, workers, on_demand=on_demand, preload=not may_be_cached)
        except MissingKey as error:
            advice = "the judge needs it. Set it, or leave the judge's checks out with `run --no-judge`"
            raise error.advising(advice, environ) from None
        self._model, self._settings, self._prices = model, settings, prices
        self._cache_dir = cache_dir if self._provider.driver.repeatable else None

    async def __aenter__(self) -> Self:
        await self._provider.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._provider.__aexit__()

    async def ask(
        self,
        question: Question,
        *,
        fresh: bool = False,
        known: Sequence[Ruling] = (),
        as_recorded: Question | None = None,
    ) -> Ruling:
        """A fault of this one verdict is the ruling's `error`.

        `known` are this judge's rulings in the baseline, where the question's ids and times were `as_recorded`.
        `fresh` asks again, whatever they or the cache hold.
        """
        self._refuse_oversize(question)
        prompt = build_prompt(self._model, question)
        body = self._provider.body(prompt)
        ruling = Ruling(request=self._provider.body(_without_image_data(prompt)))
        requests = [ruling.request]
        if known and as_recorded and as_recorded != question:
            requests.append(self._provider.body(_without_image_data(build_prompt(self._model, as_recorded))))
        if not fresh and (
            replayed := _replayed(ruling, question, (each for each in known if each.request in requests))
        ):
            return replayed
        entry = CacheEntry(self._cache_dir, self._provider.endpoint, body) if self._cache_dir else None
        if entry and not fresh and (verdict := entry.read(question)):
            return _decided(replace(ruling, cached=True, usage=Usage(0, 0), cost_usd=0.0), verdict)
        read = partial(read_verdict, scale=question.scale)
        try:
            completion = await self._provider.complete(body, self._settings.timeout, read)
            ruling.usage = completion.usage
            # The first time, this loads the price list, which must not hold up the next requests.
            spent = replace(completion.spent, model=self._model)
            ruling.cost_usd = await asyncio.to_thread(price_call, spent, self._prices)
            if completion.fault:
                raise CallError(completion.fault)
            verdict = read(completion.text)
            refuse_a_second_chance(verdict, completion.rejected, question.scale)
        except CallError as error:
            return replace(ruling, error=self._provider.brief(str(error)))
        except RunError as error:
            raise RunError(f"the judge ({self._model}) cannot be used: {error}") from None
        verdict = verdict._replace(explanation=self._provider.masker.text(verdict.explanation))
        if entry:
            entry.write(verdict)
        return _decided(ruling, verdict)

    def _refuse_oversize(self, question: Question) -> None:
        size = sum(len(text.encode(errors="replace")) for _, text in quotations(question))
        if size > self._settings.max_bytes:
            raise MissingEvidence(
                f"the judge would have to read {size:,} bytes, and `judge.max_bytes` is {self._settings.max_bytes:,}; "
                "nothing is cut, so raise it or judge less"
            )


def _decided(ruling: Ruling, verdict: Verdict) -> Ruling:
    return replace(ruling, verdict=verdict.word, score=verdict.score, explanation=verdict.explanation)


def _replayed(ruling: Ruling, question: Question, known: Iterable[Ruling]) -> Ruling | None:
    """The verdict is scored anew, since a change to the scores of `choices` leaves the request as it was."""
    for earlier in known:
        if earlier.verdict:
            verdict = Verdict(earlier.verdict, question.scale.get(earlier.verdict, 0.0), earlier.explanation)
            saved = earlier.saved_usd if earlier.replayed else earlier.cost_usd
            return _decided(replace(ruling, replayed=True, usage=Usage(0, 0), cost_usd=0.0, saved_usd=saved), verdict)
    return None


def _without_image_data(prompt: Prompt) -> Prompt:
    """For the record, an image is its name and the hash of its base64."""
    [message] = prompt.messages
    images = tuple(
        replace(image, data=f"({image.name}, sha256 {hashlib.sha256(image.data.encode()).hexdigest()})")
        for image in message.attachments
    )
    return replace(prompt, messages=(replace(message, attachments=images),))


class CacheEntry:
    """A valid verdict on disk, one file to a request. Whatever goes wrong here costs only a new call."""

    def __init__(self, folder: Path, endpoint: str, body: Json) -> None:
        key = hashlib.sha256(json.dumps([endpoint, body]).encode()).hexdigest()
        self._path = folder / f"{key}.json"

    def read(self, question: Question) -> Verdict | None:
        try:
            return read_verdict(self._path.read_text(encoding="ascii"), question.scale)
        except (OSError, ValueError, CallError):
            return None

    def write(self, verdict: Verdict) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._path) as file:
                file.write(json.dumps({"explanation": verdict.explanation, "verdict": verdict.word}).encode())
