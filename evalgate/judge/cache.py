"""Valid verdicts on disk, one file to a request. Whatever goes wrong here costs only a new call."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from evalgate.common.errors import CallError
from evalgate.common.files import replacing
from evalgate.judge.question import Question
from evalgate.judge.verdict import Verdict, read_verdict
from evalgate.record.reply import Json


class CacheEntry:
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
