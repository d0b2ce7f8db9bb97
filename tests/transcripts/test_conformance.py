"""The same conversations, in every format and by every way in, give the same reply."""

import json
from contextlib import asynccontextmanager

import pytest

from evalgate.common.masking import Masker
from evalgate.record.reply import Usage
from evalgate.scaffold.incident import read_incident
from evalgate.transcripts import read_reply
from support.agent_server import serving
from support.conversations import PROMPT, STREAMS, WRITERS, Call, Step
from support.workers import on_a_loop, started

ANSWER = "It is in Bergen."
FIND, TRACK = Call("find", {"id": "A7"}, "shipped"), Call("track", {"id": "A7"}, "Bergen")
CONVERSATIONS = {
    "plain": [Step(ANSWER)],
    "reasoning": [Step(calls=(FIND,), thought="Look it up."), Step(ANSWER, thought="Oslo? No.")],
    "one_call_after_another": [Step("One moment.", (FIND,)), Step(calls=(TRACK,)), Step(ANSWER)],
    "parallel_calls": [Step(calls=(FIND, TRACK)), Step(ANSWER)],
    "a_failed_call": [Step(calls=(Call("track", {}, "no such parcel", failed=True),)), Step(ANSWER)],
    "cut_off": [Step(calls=(FIND,)), Step("It is in", cut=True)],
    "two_models": [Step(calls=(FIND,)), Step(ANSWER, model="gpt-4o-mini")],
}
TOLD = {f"{name}-{story}": write(steps) for name, write in WRITERS.items() for story, steps in CONVERSATIONS.items()}
NO_USAGE = ("genai_messages", "vercel_ai_stream", "codex_exec-cut_off")
NO_MODEL = ("bedrock", "codex_exec", *NO_USAGE)


@pytest.mark.parametrize("story", CONVERSATIONS)
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_reply(name, story):
    told, steps = f"{name}-{story}", CONVERSATIONS[story]

    reply = read_reply(TOLD[told], prompt=PROMPT)

    assert reply.output == steps[-1].text
    assert [message.text for message in reply.messages] == [step.text for step in steps if step.text]
    assert (bool(reply.fault), reply.unseen_calls) == (steps[-1].cut, None)
    made = [(call, len(step.calls) - at) for step in steps for at, call in enumerate(step.calls, start=1)]
    for read, (call, overlaps) in zip(reply.tool_calls, made, strict=True):
        assert (read.name.removeprefix("mcp__shop__"), read.args, read.overlaps) == (call.name, call.args, overlaps)
        assert read.status == ("error" if call.failed else "ok")
        assert read.result in (call.result, call.unflagged)
    assert reply.usage == (None if told.startswith(NO_USAGE) else Usage(10 * len(steps), 2 * len(steps)))
    if not told.startswith(NO_MODEL):
        by_model = dict.fromkeys(("gpt-4o", "gpt-4o-mini"), Usage(10, 2)) if story == "two_models" else {}
        assert (reply.model, reply.usage_by_model) == (steps[-1].model, by_model)


@pytest.mark.parametrize("stream", STREAMS)
def test_a_stream_that_stops_after_its_text_is_not_whole(stream):
    chunks = stream(Step(ANSWER))
    last_text = max(at for at, chunk in enumerate(chunks) if "Bergen" in json.dumps(chunk) and "response" not in chunk)
    error = {"type": "error", "error": {"message": "Overloaded"}}

    assert "Overloaded" in read_reply([*chunks[: last_text + 1], error]).fault
    if stream.__name__ != "langchain_stream":  # its chunks need not have a finish reason
        reply = read_reply(chunks[: last_text + 1])
        assert (reply.output, bool(reply.fault)) == (ANSWER, True)


def as_lines(items, line="{}\n"):
    return "".join(line.format(json.dumps(item)) for item in items)


@asynccontextmanager
async def returned(project):
    project.write("agent.py", "import json\ndef answer(case):\n    return json.load(open(case))\n")
    for name, items in TOLD.items():
        project.write(name, json.dumps({"messages": items}))
    async with started(project, "agent:answer") as ask:
        yield lambda name: ask(PROMPT, case=name)


@asynccontextmanager
async def printed(project):
    async with started(project, {"command": ["cat", "reply.jsonl"], "format": "json"}) as ask:
        yield lambda name: project.write("reply.jsonl", as_lines(TOLD[name])) and ask(PROMPT)


@asynccontextmanager
async def served(project, write=json.dumps, media_type="application/json"):
    with serving() as server:
        async with started(project, {"http": server.url}) as ask:
            yield lambda name: server.answer(write(TOLD[name]), media_type) or ask(PROMPT)


def sent_as_events(project):
    return served(project, lambda items: as_lines(items, "data: {}\n\n"), "text/event-stream")


@asynccontextmanager
async def recorded(project):
    project.write("runs.jsonl", as_lines({"case": name, "messages": items} for name, items in TOLD.items()))
    async with started(project, {"transcripts": "runs.jsonl"}) as ask:
        yield lambda name: ask(PROMPT, case=name)


@pytest.mark.parametrize("way_in", [returned, printed, served, sent_as_events, recorded])
@on_a_loop
async def test_every_way_in_gives_the_same_reply(project, way_in):
    async with way_in(project) as reply_to:
        for name, items in TOLD.items():
            assert await reply_to(name) == read_reply(items, prompt=PROMPT), name


def test_add_finds_the_same_prompt_and_reply(project):
    for name, items in TOLD.items():
        incident = read_incident(project.write("incident.jsonl", as_lines(items)), None, Masker([]))

        assert [prompt.text for prompt in incident.prompts] == [PROMPT], name
        assert incident.reply == read_reply(items), name
