"""Fuzzes the reply readers: any JSON value must give a sound `Reply` or a `CallError`.

    uv run --no-project --with atheris python benchmarks/fuzz_transcripts.py -max_total_time=600

The fuzzer's bytes choose edits to real transcripts.
"""

import ast
import json
import runpy
import sys
from dataclasses import asdict
from pathlib import Path

import atheris
from fuzz_edits import Editor

with atheris.instrument_imports(include=["evalgate"]):
    import evalgate.transcripts.reading
    from evalgate.common.errors import CallError
    from evalgate.transcripts import read_reply

TESTS = Path(__file__).parents[1] / "tests"
FIXTURES = TESTS / "fixtures/transcripts"
PROMPTS = [None, "Add 2 and 3, then divide by 0", "Hello", "Where is my order?", "divide", "never said", " "]
REPLY_OBJECT = {
    "output": "Hi",
    "tool_calls": [{"name": "add", "args": "{}", "result": 5, "error": None}],
    "context": ["text"],
    "usage": {"input_tokens": 1, "output_tokens": 1},
    "cost_usd": 0.1,
}
RESPONSE = {
    "object": "response",
    "status": "completed",
    "output": [{"type": "mcp_call", "id": "m", "name": "add"}, {"phase": "commentary", "content": "Hi"}],
}


def seeds():
    """The recordings, and one scripted conversation in each format and stream."""
    yield from (path.read_text() for path in sorted(FIXTURES.glob("*.json")))
    yield from (f"[{','.join(path.read_text().splitlines())}]" for path in sorted(FIXTURES.glob("cli/*.jsonl")))
    scripts = runpy.run_path(str(TESTS / "support/conversations.py"))
    step, call = scripts["Step"], scripts["Call"]
    steps = [step(calls=(call("add", {"a": 1}, "5"), call("pay", {}, "no", True))), step("Hi", thought="Hm")]
    yield from map(json.dumps, [REPLY_OBJECT, RESPONSE, *(write(steps) for write in scripts["WRITERS"].values())])


SEEDS = list(seeds())
ODD_VALUES = [
    "\ud800",
    "NaN",
    "[" * 5000,
    "[" * 150 + "]" * 150,
    "data:text/plain;base64,/w==",
    "<think>a",
    "iVBOR" * 12,
]


def vocabulary():
    """The words that the readers look for."""
    sources = (path.read_text() for path in Path(evalgate.transcripts.__file__).parent.rglob("*.py"))
    constants = (node.value for source in sources for node in ast.walk(ast.parse(source)) if type(node) is ast.Constant)
    texts = [text for text in constants if isinstance(text, str) and " " not in text]
    return {word for text in texts for word in (text, *text.split("."))}


EDITOR = Editor(SEEDS, vocabulary(), ODD_VALUES, lambda data: data.ConsumeUnicode(20))


def check(reply):
    json.dumps(asdict(reply), allow_nan=False)
    calls = reply.tool_calls or []
    texts = [reply.output, reply.model or "", *(reply.context or []), *(message.text for message in reply.messages)]
    assert all(type(text) is str for text in [*texts, *(call.name for call in calls)])
    assert reply.output.strip() or calls or reply.fault
    assert all(call.after <= len(reply.messages) and at + call.overlaps < len(calls) for at, call in enumerate(calls))
    assert reply.usage is None or all(type(count) is int and count >= 0 for count in asdict(reply.usage).values())
    assert reply.cost_usd is None or reply.cost_usd >= 0


def fuzz(raw):
    data = atheris.FuzzedDataProvider(raw)
    value = json.loads(data.PickValueInList(SEEDS))
    options = {
        "prompt": data.PickValueInList(PROMPTS),
        "earlier": [data.PickValueInList(PROMPTS[1:]) for _ in range(data.ConsumeIntInRange(0, 2))],
        "following": data.PickValueInList(PROMPTS),
        "tool_error": "^Error" if data.ConsumeBool() else None,
        "structured": data.ConsumeBool(),
    }
    for _ in range(data.ConsumeIntInRange(0, 8)):
        value = EDITOR.edit(value, data)
    evalgate.transcripts.reading.fault_of(value)
    try:
        reply = read_reply(value, **options)
    except CallError:
        return
    check(reply)


if __name__ == "__main__":
    atheris.Setup([*sys.argv, "-max_len=200", "-len_control=0", "-timeout=10"], fuzz)
    atheris.Fuzz()
