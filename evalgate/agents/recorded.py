"""An agent that has already run: its replies are read from a file."""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, BinaryIO, NamedTuple

from evalgate.agents.base import TOO_LARGE, Agent, Ask, Request, Setting
from evalgate.common.errors import CallError, Location, Problem, RunError, UsageError
from evalgate.common.files import display
from evalgate.common.json_text import RepeatedKey, each_key_once, load_json
from evalgate.common.shapes import HARMLESS, OnChange, OneOrMore, Text, listed
from evalgate.common.text import count, listing, nearest, quote
from evalgate.record.reply import MAX_REPLY_BYTES, Reply
from evalgate.transcripts.formats import format_of
from evalgate.workers import Session

_MAX_PROBLEMS = 20
_ROWS = 'one run on each line, such as {"case": "refund", "messages": [...]}'
_WEAKER_IF_LONGER = OnChange(lambda old, new: not set(listed(new or [])) <= set(listed(old or [])))


class _Row(NamedTuple):
    line: int
    offset: int


_Index = Mapping[str, list[_Row]]


class RecordedAgent(Agent):
    """Recorded runs in JSON Lines, each a reply with a `case` name. Rows with one name are that case's trials."""

    kind = "transcripts"
    is_recorded = True

    transcripts: Annotated[Text, HARMLESS]
    other_cases: Annotated[OneOrMore[Text] | None, _WEAKER_IF_LONGER] = None  # patterns for rows of no case here

    def describe(self) -> str:
        return self.transcripts

    def recorded_trials(self, root: Path) -> Mapping[str, int]:
        return {case: len(rows) for case, rows in _index(root / self.transcripts).items()}

    def require_cases(self, root: Path, names: Collection[str]) -> None:
        path, others = root / self.transcripts, listed(self.other_cases or [])
        index = _index(path)
        strays = [
            case
            for case in index
            if case not in names and not any(case == other or fnmatchcase(case, other) for other in others)
        ]
        if strays:
            raise UsageError(
                Problem(_no_such_case(case, names), Location(display(path), index[case][0].line))
                for case in strays[:_MAX_PROBLEMS]
            )

    @asynccontextmanager
    async def start(self, setting: Setting) -> AsyncIterator[Ask]:
        path = setting.root / self.transcripts
        index = _index(path)
        with path.open("rb") as file:
            yield partial(self._ask, file, display(path), index)

    async def _ask(self, file: BinaryIO, name: str, index: _Index, request: Request, *_: Session | float) -> Reply:
        rows = index.get(request.case)
        if not rows:
            raise CallError(f"{name} has no row whose `case` is {quote(request.case)}")
        if request.trial > len(rows):
            raise CallError(f"{name} has only {count(len(rows), 'row')} for this case, none for trial {request.trial}")
        line, offset = rows[request.trial - 1]
        file.seek(offset)
        try:
            return self.read(load_json(file.readline()), request, following=request.next_prompt)
        except (CallError, ValueError) as error:
            raise CallError(f"{name}:{line}: {error}") from None


def _no_such_case(case: str, names: Collection[str]) -> str:
    advice = f"did you mean `{meant}`? If not, add" if (meant := nearest(case, names)) else "add"
    return (
        f"the suite has no case {quote(case, 80)}, so this run would never be checked; "
        f"{advice} the case, or list it under the agent's `other_cases`"
    )


def _index(path: Path) -> _Index:
    """Where each case's rows are. The rows themselves are not kept, so a long file costs no memory."""
    try:
        status = path.stat()
        return _scan(path.absolute(), status.st_mtime_ns, status.st_size)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {display(path)}: {getattr(error, 'strerror', error)}") from None


@lru_cache(maxsize=1)
def _scan(path: Path, *_version: int) -> _Index:
    name, index, problems = display(path), defaultdict(list), dict[str, list[int]]()
    for row, data in _lines(path):
        try:
            index[_case_of(data)].append(row)
        except UnicodeDecodeError:
            problems.setdefault("expected UTF-8 text; save the file as UTF-8", []).append(row.line)
        except (ValueError, RepeatedKey) as error:
            if not index and not problems and (cause := _wrong_form(data)):
                raise UsageError(cause, Location(name, row.line)) from None
            problems.setdefault(str(error), []).append(row.line)
        if len(problems) == _MAX_PROBLEMS:
            break
    if problems and not index:  # no line is right, so they are wrong for one reason
        message, lines = next(iter(problems.items()))
        raise UsageError(message, Location(name, lines[0]))
    if problems:
        raise UsageError(
            Problem(message + (f" (also {count(len(others), 'later line')})" if others else ""), Location(name, line))
            for message, (line, *others) in problems.items()
        )
    if not index:
        raise UsageError("expected at least one row, got none", Location(name))
    return index


def _wrong_form(first_line: bytes) -> str | None:
    """What the whole file is, where its first line shows that it is not one recorded run on each line."""

    text = first_line.decode("utf-8-sig").strip()
    if text.startswith("["):
        return f"expected {_ROWS}, got a JSON array; `jq -c '.[]'` writes its items as lines"
    if not text.startswith("{"):
        return f"expected {_ROWS}, got text that is not JSON"
    if text.count("{") > text.count("}") and text.endswith(("{", "[", ",")):
        return f"expected {_ROWS}, got JSON that is spread over several lines; `jq -c .` writes it on one"
    with suppress(ValueError, RecursionError):
        if "case" not in (row := json.loads(text)) and (format_of(row) or "type" in row) and "messages" not in row:
            wrap = """jq -cs '{case: "NAME", messages: .}'"""
            return f"expected {_ROWS}, got the messages or events of one run; `{wrap}` makes a row of them"
    return None


def _lines(path: Path) -> Iterator[tuple[_Row, bytes]]:
    offset = 0
    with path.open("rb") as file:
        for line, data in enumerate(iter(partial(file.readline, MAX_REPLY_BYTES + 1), b""), start=1):
            if len(data) > MAX_REPLY_BYTES:
                raise RunError(f"{display(path)}:{line}: this row is {TOO_LARGE}")
            if data.removeprefix(b"\xef\xbb\xbf").strip():
                yield _Row(line, offset), data
            offset += len(data)


def _case_of(data: bytes) -> str:
    try:
        # A number is a name as typed.
        row = json.loads(data.decode("utf-8-sig"), parse_int=str, parse_float=str, object_pairs_hook=each_key_once)
    except RecursionError:
        raise ValueError("this row is nested too deep") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"expected one whole JSON object on each line: {error.msg} at column {error.colno}") from None
    if not isinstance(row, dict):
        raise ValueError('expected a JSON object such as {"case": "refund", "messages": [...]}')
    if not isinstance(row.get("case"), str):
        raise ValueError(f"expected the name of a case under `case`; this row's keys are: {listing(list(row), 10)}")
    return str(row["case"]).strip()
