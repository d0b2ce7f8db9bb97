"""What Claude Code and Codex really print and save (see fixtures/transcripts/cli)."""

import json

import pytest

from evalgate.record.reply import Message, Usage
from evalgate.transcripts import read_reply
from support.project import REPO

PROMPT, ANSWER = "Add 2 and 3, then divide by 0", "It is 5, and I cannot divide by 0."
LOGS = ["claude_stream", "claude_session", "codex_exec", "codex_rollout"]


def log(name):
    return list(map(json.loads, (REPO / f"tests/fixtures/transcripts/cli/{name}.jsonl").read_bytes().splitlines()))


def session_line(role, content, **marks):
    return {"type": role, "sessionId": "s", "message": {"role": role, "content": content}, **marks}


@pytest.mark.parametrize("name", LOGS)
def test_the_run_is_read(name):
    reply = read_reply(log(name))

    assert (reply.output, reply.usage, reply.fault) == (ANSWER, Usage(20, 4), None)
    assert reply.messages[:-1] == ([] if name.endswith(("stream", "exec")) else [Message("user", PROMPT)])
    assert {call.status: "5 / 0" in str(call.args) for call in reply.tool_calls} == {"ok": False, "error": True}
    assert "HIDDEN" not in str(reply)


@pytest.mark.parametrize("name", LOGS)
def test_a_log_that_ends_before_the_answer_is_not_whole(name):
    lines = log(name)
    answer = next(at for at, line in enumerate(lines) if ANSWER in json.dumps(line))

    assert read_reply(lines[:answer]).fault


def test_what_claude_code_adds_to_a_session_is_not_the_users():
    added = [
        session_line("user", "Caveat: local commands", isMeta=True),
        session_line("user", "<command-name>/clear</command-name>"),
        session_line("user", "<system-reminder>It is Friday.</system-reminder>"),
    ]

    assert read_reply([*added, *log("claude_session") * 2]) == read_reply(log("claude_session"))


def test_an_api_error_in_a_session_is_no_answer():
    error = session_line("assistant", "API Error: 529", isApiErrorMessage=True)

    assert "529" in read_reply([session_line("user", "Hi"), error]).fault


def test_a_subagents_calls_are_seen_or_said_to_be_unseen():
    def calls(name, **marks):
        return session_line("assistant", [{"type": "tool_use", "id": name, "name": name, "input": {}}], **marks)

    answer = session_line("assistant", "Done.")
    seen = read_reply([calls("Agent"), calls("Bash", isSidechain=True), answer])

    assert ([call.name for call in seen.tool_calls], seen.unseen_calls) == (["Agent", "Bash"], None)
    assert "`Agent`" in read_reply([calls("Agent"), answer]).unseen_calls


def test_codex_may_connect_again_after_an_error():
    *lines, completed = log("codex_exec")
    error = {"type": "error", "message": "Reconnecting... 1/5"}

    assert read_reply([*lines, error, completed]).fault is None
    assert "Reconnecting" in read_reply([*lines, error]).fault


@pytest.mark.parametrize("namespace", ["mcp__shop", "mcp__shop__"])
def test_an_mcp_call_in_a_rollout_keeps_its_server(namespace):
    call = {"type": "function_call", "call_id": "c", "name": "refund", "namespace": namespace, "arguments": "{}"}

    assert read_reply([{"type": "response_item", "payload": call}]).tool_calls[0].name == "mcp__shop__refund"
