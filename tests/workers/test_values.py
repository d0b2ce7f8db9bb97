import itertools
import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import PurePosixPath
from types import SimpleNamespace
from uuid import UUID

import pytest
from pydantic import BaseModel

from evalgate.common.errors import CallError
from evalgate.record.reply import MAX_REPLY_BYTES
from evalgate.workers.child.channel import encode
from evalgate.workers.child.faults import Refusal
from evalgate.workers.child.values import Converter
from support.workers import call, on_a_loop, workers_for


class Size(Enum):
    SMALL = "s"


class Order(BaseModel):
    placed: date
    size: Size


@dataclass
class TextBlock:
    text: str


SdkBlock = type("TextBlock", (TextBlock,), {"__module__": "claude_agent_sdk.types"})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ((1, True, None, {2.5}), [1, True, None, [2.5]]),
        ([float("nan"), float("-inf")], [None, None]),
        ({1: "a", Size.SMALL: "b", (1, 2): "c"}, {"1": "a", "s": "b", "[1, 2]": "c"}),
        (Order(placed=date(2026, 1, 2), size=Size.SMALL), {"placed": "2026-01-02", "size": "s"}),
        (TextBlock("hi"), {"text": "hi"}),
        (SdkBlock("hi"), {"__class__": "TextBlock", "text": "hi"}),
        (b"\x89PNG", "iVBORw=="),
        ("Tromsø".encode(), "Tromsø"),
        ({"data": b"hi"}, {"data": "aGk="}),
        ([Decimal("1.10"), UUID(int=0), PurePosixPath("a/b")], ["1.10", str(UUID(int=0)), "a/b"]),
        (SimpleNamespace(all_messages=lambda: [TextBlock("hi")]), {"messages": [{"text": "hi"}]}),
    ],
)
def test_values_become_json(value, expected):
    assert json.loads(encode({"value": Converter(2**20).convert(value)})) == {"value": expected}


def test_a_stream_of_text_is_joined_and_any_other_is_a_list():
    assert Converter(2**20).stream(iter("ab")) == "ab"
    assert Converter(2**20).stream(iter([b"\xc3", b"\xb8"])) == "ø"
    assert Converter(2**20).stream(iter([TextBlock("a")])) == [{"text": "a"}]


def test_what_has_no_json_form_is_refused():
    with pytest.raises(Refusal, match=r"`builtins.object` under `output`, which has no JSON form"):
        Converter(2**20).convert({"output": object()})


def test_a_cycle_is_refused():
    block = TextBlock("")
    block.text = [block]
    with pytest.raises(Refusal, match="nested over 100 deep, or that contains itself"):
        Converter(2**20).convert(block)


@pytest.mark.parametrize("chunk", ["", "word "])
def test_an_endless_stream_is_refused(chunk):
    with pytest.raises(Refusal, match="more than the limit"):
        Converter(10_000).stream(itertools.repeat(chunk))


@on_a_loop
async def test_the_limit_on_a_reply_is_in_bytes(project):
    async with workers_for(project, "def repeat(job): return job[0] * job[1]") as workers:
        assert len(await call(workers, "repeat", ["é", MAX_REPLY_BYTES // 2 - 50])) == MAX_REPLY_BYTES // 2 - 50
        for job in (["é", MAX_REPLY_BYTES // 2 + 1], ["x", MAX_REPLY_BYTES + 1]):
            with pytest.raises(CallError, match="more than the limit of 16 MiB"):
                await call(workers, "repeat", job)
