"""Every format, first on recordings of one conversation (see fixtures/transcripts/record.py), then on its own traps."""

import json
from dataclasses import asdict

import pytest

from evalgate.common.errors import CallError
from evalgate.record.reply import Attachment, Message, Usage
from evalgate.transcripts import read_reply
from support.project import REPO

FOLDER = REPO / "tests/fixtures/transcripts"
RECORDINGS = sorted({path.stem for path in FOLDER.glob("*.json")} - {"pydantic_ai_structured"})
PROMPT, ANSWER = "Add 2 and 3, then divide by 0", "It is 5, and I cannot divide by 0."
WITHOUT_USAGE = {"openai_agents", "vercel7_model_messages", "vercel7_ui_messages"}
WITHOUT_PROMPT = {"claude_code", "claude_agent_sdk", "vercel6_result", "vercel7_result"}
DONE = {"role": "assistant", "content": "Done."}


def recording(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def calls(value, **options):
    return [(call.name, call.args, call.result, call.status) for call in read_reply(value, **options).tool_calls]


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize("name", RECORDINGS)
def test_every_format_gives_the_same_turn(name):
    tool_error = "^Error" if name == "openai_chat" else None

    reply = read_reply(recording(name), prompt=PROMPT, earlier=["Hello"], tool_error=tool_error, structured=True)

    assert reply.output == ANSWER
    assert reply.messages == [Message("assistant", ANSWER)]
    add, divide = reply.tool_calls
    assert (add.name, add.args, str(add.result), add.status, add.after) == ("add", {"a": 2, "b": 3}, "5", "ok", 0)
    assert (divide.name, divide.args, divide.status) == ("divide", {"a": 5, "b": 0}, "error")
    assert "division by zero" in divide.result or name == "openai_agents"
    tokens = reply.usage and (reply.usage.input_tokens, reply.usage.output_tokens)
    assert tokens == (None if name in WITHOUT_USAGE else (20, 4))


@pytest.mark.parametrize("name", RECORDINGS)
def test_reasoning_and_system_prompts_are_left_out(name):
    assert "HIDDEN" in json.dumps(recording(name))
    assert "HIDDEN" not in json.dumps(asdict(read_reply(recording(name))))


@pytest.mark.parametrize("name", sorted(set(RECORDINGS) - WITHOUT_PROMPT))
def test_the_users_message_keeps_its_image(name):
    image = Attachment("attachment", "image/png", "iVBORw0KGgr/+/8=")

    assert read_reply(recording(name)).messages[-2] == Message("user", PROMPT, (image,))


@pytest.mark.parametrize(
    ("part", "kept"),
    [
        (
            {"type": "document", "title": "a.txt", "source": {"type": "text", "data": "hi"}},
            ("a.txt", "text/plain", "hi"),
        ),
        (
            {"type": "input_file", "filename": "a.csv", "file_data": "data:text/csv;base64,aGk="},
            ("a.csv", "text/csv", "hi"),
        ),
        ({"type": "image", "image": "/9j/AAAA"}, ("attachment", "image/jpeg", "/9j/AAAA")),
        ({"type": "image_url", "image_url": {"url": "http://127.0.0.1/a.png"}}, None),
        ({"type": "image_url", "image_url": "data:image/png;base64,not base64!"}, None),
        ({"type": "file", "mediaType": "application/pdf", "data": "aGk="}, None),
    ],
)
def test_only_inline_images_and_text_are_attachments(part, kept):
    reply = read_reply([{"role": "user", "content": [text("See"), part]}, DONE])

    assert reply.messages[0].attachments == ((Attachment(*kept),) if kept else ())


@pytest.mark.parametrize(
    ("item", "seen"),
    [
        ("just text", "item 2 .* no known format: text"),
        ({"role": "bot", "words": "hi"}, 'keys "role", "words" .role "bot"'),
        (assistant({"toolRequest": {"name": "refund"}}), "toolRequest"),
        (assistant({"type": "function_call", "name": "refund"}), "function_call"),
        ({**DONE, "toolCalls": [{"name": "refund"}]}, "toolCalls"),
        ({"role": "assistant", "parts": [{"type": "tool-invocation", "toolInvocation": {}}]}, "tool-invocation"),
        ({**assistant({"type": "tool_use", "name": "a"}), "tool_calls": [{"function": {"name": "b"}}]}, "mixed"),
        (assistant({"type": "tool_use", "name": "a"}, {"type": "tool-call", "toolName": "b"}), "mixed"),
        ({"role": "tool", "tool_call_id": "c9", "content": "ok"}, 'call "c9", but not that call'),
        (assistant({"type": "text", "value": "hi"}), "`text` in the reply, got nothing"),
        ({"role": "assistant", "content": 5}, "`content` in the reply, got 5"),
    ],
)
def test_what_cannot_be_read_whole_is_an_error_that_says_what_was_seen(item, seen):
    with pytest.raises(CallError, match=seen):
        read_reply([DONE, item, DONE])


class TestOpenAIChat:
    def test_a_completion_object(self):
        usage = {"prompt_tokens": 9, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 5}}

        reply = read_reply({"choices": [{"message": DONE}], "usage": usage, "model": "gpt"})

        assert (reply.output, reply.tool_calls, reply.usage, reply.model) == ("Done.", [], Usage(9, 4, 5), "gpt")

    def test_every_kind_of_call(self):
        made = [
            {"id": "1", "function": {"name": "broken", "arguments": '{"a":'}},
            {"id": "2", "function": {"name": "bare", "arguments": ""}},
            {"id": "3", "type": "custom", "custom": {"name": "sql", "input": "1"}},
        ]
        thread = [
            {"role": "assistant", "tool_calls": made},
            {"role": "assistant", "function_call": {"name": "old", "arguments": "{}"}},
            {"role": "function", "name": "old", "content": "ok"},
        ]

        assert calls(thread) == [
            ("broken", '{"a":', None, "unanswered"),
            ("bare", {}, None, "unanswered"),
            ("sql", "1", None, "unanswered"),
            ("old", {}, "ok", "ok"),
        ]

    def test_a_refusal_is_the_output(self):
        assert read_reply({"role": "assistant", "content": None, "refusal": "No."}).output == "No."

    def test_reasoning_in_think_tags_is_left_out(self):
        assert read_reply([{"role": "assistant", "content": "<think>hm</think>\nYes."}]).output == "Yes."


class TestAnthropic:
    def test_a_message_object_counts_its_cached_tokens(self):
        usage = {"input_tokens": 1, "output_tokens": 2, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 9}

        reply = read_reply({**assistant(text("It is "), text("cited.")), "type": "message", "usage": usage})

        assert (reply.output, reply.usage) == ("It is cited.", Usage(40, 2, 30, 9))

    def test_hosted_tools(self):
        error = {"type": "web_search_tool_result_error"}
        use = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
        message = assistant(
            text("One."), use, {"type": "web_search_tool_result", "tool_use_id": "s", "content": error}, text("Two.")
        )

        assert read_reply(message).output == "One.\n\nTwo."
        assert calls(message) == [("web_search", {}, error, "error")]

    @pytest.mark.parametrize(
        ("statuses", "status"),
        [(["running"], "unanswered"), (["running", None], "ok"), (["running", "failed"], "error")],
    )
    def test_a_running_tool_has_not_answered(self, statuses, status):
        results = [{"type": "tool_result", "tool_use_id": "t", "status": status} for status in statuses]
        thread = [assistant({"type": "tool_use", "id": "t", "name": "job"}), {"role": "user", "content": results}]

        assert calls(thread) == [("job", None, None, status)]


class TestResponses:
    def test_a_response_object_with_hosted_tools_and_commentary(self):
        output = [
            {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}},
            {"type": "mcp_approval_request", "id": "a", "name": "pay", "arguments": "{}"},
            {"type": "mcp_call", "id": "m", "name": "pay", "approval_request_id": "a", "error": "down"},
            {"type": "shell_call", "id": "s", "call_id": "c", "status": "completed", "action": {}},
            {"type": "message", **assistant({"type": "output_text", "text": "Answer."})},
            {"type": "message", "phase": "commentary", **assistant({"type": "output_text", "text": "Aside."})},
        ]
        response = {"object": "response", "output": output, "usage": {"input_tokens": 3, "output_tokens": 1}}

        reply = read_reply(response, structured=True)

        assert (reply.output, reply.usage, len(reply.messages)) == ("Answer.", Usage(3, 1), 2)
        assert calls(response) == [
            ("web_search", {"query": "q"}, None, "ok"),
            ("pay", {}, "down", "error"),
            ("shell", {}, None, "unanswered"),
        ]

    def test_an_incomplete_response_is_an_error(self):
        details = {"reason": "max_output_tokens"}
        response = {"object": "response", "status": "incomplete", "incomplete_details": details, "output": [DONE]}

        assert "max_output_tokens" in read_reply(response).fault


class TestLangChain:
    def test_calls_that_did_not_parse_and_hosted_ones_count(self):
        hosted = [
            {"type": "server_tool_call", "id": "s", "name": "search", "args": {}},
            {"type": "server_tool_result", "tool_call_id": "s", "status": "success", "output": "found"},
        ]
        message = {"type": "ai", "content": hosted, "invalid_tool_calls": [{"id": "c", "name": "add", "args": "{a"}]}

        assert calls([message]) == [("search", {}, "found", "ok"), ("add", "{a", None, "unanswered")]

    def test_one_response_without_usage_makes_the_total_unknown(self):
        state = recording("langchain_model_dump")
        state["messages"][-1]["usage_metadata"] = None

        assert read_reply(state).usage is None

    def test_labels_that_two_chunks_doubled(self):
        about = {"finish_reason": "lengthlength", "model_name": "gpt-4ogpt-4o"}

        reply = read_reply([{"type": "ai", "content": "It is", "response_metadata": about}])

        assert ("limit on tokens" in reply.fault, reply.model) == (True, "gpt-4o")

    def test_a_structured_response_is_the_output(self):
        state = {**recording("langchain_model_dump"), "structured_response": {"total": 5}}

        assert read_reply(state, structured=True).output == '{"total": 5}'


class TestPydanticAI:
    def test_the_output_tool_is_the_answer_and_no_call(self):
        reply = read_reply(recording("pydantic_ai_structured"), prompt=PROMPT)

        assert (reply.output, [call.name for call in reply.tool_calls]) == ('{"total": 5}', ["add"])

    def test_a_retry_prompt_is_an_error_and_zero_usage_is_unknown(self):
        call = {"part_kind": "tool-call", "tool_name": "add", "tool_call_id": "c"}
        thread = [
            {"kind": "response", "parts": [call], "usage": {"input_tokens": 0, "output_tokens": 0}},
            {"kind": "request", "parts": [{**call, "part_kind": "retry-prompt", "content": "again"}]},
        ]

        assert calls(thread) == [("add", {}, "again", "error")]
        assert read_reply(thread).usage is None


class TestClaudeCode:
    def test_a_stream_that_was_cut_off_is_an_error(self):
        assert "without a `result` line" in read_reply(recording("claude_code")[:-1]).fault

    @pytest.mark.parametrize(
        ("ending", "cause"),
        [
            ({"is_error": True, "result": "API Error: 529"}, "529"),
            ({"subtype": "error_max_turns", "result": None}, "max_turns"),
        ],
    )
    def test_a_failed_run_is_an_error(self, ending, cause):
        *lines, result = recording("claude_code")

        reply = read_reply([*lines, {**result, **ending}])

        assert cause in reply.fault
        assert reply.cost_usd == 0.01

    def test_a_subagents_calls_count_but_not_its_words(self):
        *lines, result = recording("claude_code")
        message = assistant(text("scratch"), {"type": "tool_use", "id": "b", "name": "Bash", "input": {}})

        reply = read_reply([*lines, {"type": "assistant", "parent_tool_use_id": "c1", "message": message}, result])

        assert [message.text for message in reply.messages] == [ANSWER]
        assert (reply.tool_calls[-1].name, reply.cost_usd, reply.model) == ("Bash", 0.01, "scripted")

    def test_other_lines_are_skipped(self):
        *lines, result = recording("claude_code")
        others = [{"type": "rate_limit_event"}, {"type": "tool_progress", "session_id": "s"}]

        assert read_reply([*lines, *others, result]) == read_reply([*lines, result])

    def test_structured_output(self):
        *lines, result = recording("claude_code")

        assert read_reply([*lines, {**result, "structured_output": {"a": 1}}]).output == '{"a": 1}'

    def test_a_result_line_alone_does_not_report_the_calls(self):
        reply = read_reply(recording("claude_code")[-1])

        assert (reply.output, reply.tool_calls, reply.cost_usd) == (ANSWER, None, 0.01)


class TestVercel:
    def test_steps_alone(self):
        assert read_reply(recording("vercel7_result")["steps"]) == read_reply(recording("vercel7_result"))

    @pytest.mark.parametrize(("state", "status"), [("approval-requested", "unanswered"), ("output-denied", "error")])
    def test_a_call_that_needs_approval_is_not_ok(self, state, status):
        part = {"type": "dynamic-tool", "toolName": "pay", "toolCallId": "c", "state": state, "input": {}}

        assert calls([{"role": "assistant", "parts": [part]}]) == [("pay", {}, None, status)]


class TestOpenTelemetry:
    @pytest.fixture
    def trace(self):
        return recording("opentelemetry")

    @pytest.fixture
    def spans(self, trace):
        return trace["resourceSpans"][0]["scopeSpans"][0]["spans"]

    def test_one_export_on_each_line_in_any_order(self, trace, spans):
        lines = [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in reversed(spans)]

        assert read_reply(lines) == read_reply(trace)

    def test_calls_without_spans_come_from_the_messages(self, trace, spans):
        spans[:] = [span for span in spans if not span["name"].startswith("execute_tool")]

        assert [call[:3] for call in calls(trace)] == [
            ("add", {"a": 2, "b": 3}, 5),
            ("divide", {"a": 5, "b": 0}, "division by zero"),
        ]

    def test_a_model_called_by_a_tool_costs_tokens_but_is_not_the_conversation(self, trace, spans):
        tool = next(span for span in spans if span["name"] == "execute_tool add")
        start = int(tool["startTimeUnixNano"]) + 1
        spans.append({**spans[0], "spanId": "inner", "parentSpanId": tool["spanId"], "startTimeUnixNano": start})

        reply = read_reply(trace, prompt=PROMPT)

        assert (reply.messages, reply.usage.total) == ([Message("assistant", ANSWER)], 36)

    def test_messages_on_an_event_of_the_span(self, trace, spans):
        expected = read_reply(trace)
        for span in spans:
            moved = [pair for pair in span["attributes"] if pair["key"].endswith(".messages")]
            span["attributes"] = [pair for pair in span["attributes"] if pair not in moved]
            span["events"] = [{"name": "gen_ai.client.inference.operation.details", "attributes": moved}]

        assert read_reply(trace) == expected

    def test_an_answer_that_was_not_captured_is_an_error(self, trace, spans):
        for span in spans:
            span["attributes"] = [pair for pair in span["attributes"] if not pair["key"].endswith(".messages")]

        assert "content capture" in read_reply(trace).fault


@pytest.mark.parametrize("beside", [{"refusal": "No."}, {"audio": {"id": "a", "transcript": "No."}}])
@pytest.mark.parametrize(("content", "output"), [("Well.", "Well.\n\nNo."), (None, "No."), ("No.", "No.")])
def test_what_is_said_beside_the_content_is_a_part_of_the_answer(beside, content, output):
    assert read_reply([{"role": "assistant", "content": content, **beside}]).output == output
