"""What holds whatever the format: reasoning, endings, failed results, images, evidence, usage and envelopes."""

import base64
import json

import pytest

from evalgate.common.errors import CallError
from evalgate.record.reply import Attachment, Reply, Usage
from evalgate.transcripts import read_reply

DONE = {"role": "assistant", "content": "Done."}
THREAD = [{"role": "user", "content": "Is it Oslo?"}, {"role": "assistant", "content": "Bergen."}]
REFUND = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": "{}"}}]}
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256))).decode()


def call_with(result):
    return read_reply({"output": "x", "tool_calls": [{"name": "tool", "result": result}]}).tool_calls[0]


class TestReasoning:
    @pytest.mark.parametrize(
        "text",
        [
            "<think>Oslo? No.</think>Bergen.",
            "\n<THINKING>Oslo?\nNo.</THINKING>\n\nBergen.",
            "<think>Oslo?</think><think>No, not Oslo.</think> Bergen.",
            "Oslo? No, not that \n</think>\n\nBergen.",
            "[THINK]Oslo?[/THINK]Bergen.",
            "<reasoning>Oslo?</reasoning>Bergen.",
            "<|channel|>analysis<|message|>Oslo?<|end|><|start|>assistant<|channel|>final<|message|>Bergen.",
            "<|channel>thought\nOslo?<channel|>Bergen.",
            "\u25c1think\u25b7Oslo?\u25c1/think\u25b7Bergen.",
            "<seed:think>Oslo?</seed:think>Bergen.",
            "Bergen.\n<thought>Or Oslo",
        ],
    )
    def test_it_is_not_the_answer_in_any_form(self, text):
        message = {"role": "assistant", "content": text}
        for value in (text, {"output": text}, message, [message], {"messages": [message], "output": text}):
            reply = read_reply(value, structured=True)

            assert reply.output == "Bergen."
            assert [message.text for message in reply.messages] in ([], ["Bergen."])

    @pytest.mark.parametrize("city", ["<think>Oslo?</think>Bergen", "[THINK]Oslo?[/THINK]Bergen"])
    def test_nor_inside_structured_output(self, city):
        assert read_reply({"city": city}, structured=True).output == '{"city": "Bergen"}'

    @pytest.mark.parametrize(
        "text", ["Put it between <think> and </think> tags.", "Use `<think>`.", "```\n<think>a</think>\n```", " a < b "]
    )
    def test_a_tag_that_is_spoken_of_stays(self, text):
        assert read_reply(text).output == text

    def test_reasoning_alone_is_a_blank_reply_that_is_still_paid_for(self):
        reply = read_reply({"output": "<think>Oslo", "cost_usd": 1})

        assert ("blank" in reply.fault, reply.cost_usd) == (True, 1)


class TestEndings:
    @pytest.mark.parametrize("reason", ["length", "MAX_TOKENS", "content-filter", "error", "pause_turn"])
    def test_a_reply_object_can_say_that_it_was_cut_off(self, reason):
        assert reason in read_reply({"output": "It is", "finish_reason": reason}, structured=True).fault

    def test_so_can_structured_output(self):
        assert "length" in read_reply({"text": "It is", "finishReason": "length"}, structured=True).fault

    def test_a_cut_off_that_the_agent_got_past_is_no_fault(self):
        cut = {"choices": [{"message": {"content": "It is"}, "finish_reason": "length"}]}

        assert read_reply([cut, {"role": "user", "content": "Be brief."}, DONE]).fault is None

    @pytest.mark.parametrize(
        ("value", "cause"),
        [
            ({"type": "error", "error": {"message": "Overloaded"}}, "Overloaded"),
            ({"promptFeedback": {"blockReason": "SAFETY"}}, "blocked the prompt"),
            ({"candidates": [{"finishReason": "OTHER"}]}, "OTHER"),
            ({"type": "message", "status": "incomplete", **DONE}, "incomplete"),
        ],
    )
    def test_a_providers_word_that_it_failed(self, value, cause):
        assert cause in read_reply(value, structured=True).fault


class TestResults:
    @pytest.mark.parametrize(
        "result",
        [
            {"content": [], "isError": True},
            '{"is_error": true}',
            "{'content': [], 'isError': True}",
            "{'isError': True, 'content': [{'type': 'text', 'text': 'There is no such order in the shop.'}]}",
            [{"type": "text", "text": '{"isError": true}'}],
            '{"jsonrpc": "2.0", "id": 1, "result": {"isError": true}}',
            {"jsonrpc": "2.0", "id": 1, "error": {"code": -32602}},
            "meta=None content=[] isError=True",
            "Tool 'refund' timed out after 5 seconds.",
            "Tool execution was not approved.",
        ],
    )
    def test_a_failed_one_is_not_ok(self, result):
        assert call_with(result).status == "error"

    @pytest.mark.parametrize("result", [{"isError": False}, {"logs": [{"isError": True}]}, "No error occurred."])
    def test_others_are(self, result):
        assert call_with(result).status == "ok"

    @pytest.mark.parametrize(
        ("result", "left"),
        [
            ([{"type": "text", "text": "A box:"}, {"type": "image", "source": {"data": PNG}}], "A box:\n[image]"),
            ({"type": "image", "data": PNG, "mimeType": "image/png"}, "[image]"),
            ([{"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"}], "[image]"),
            ([{"image": {"format": "png", "source": {"bytes": PNG}}}], "[image]"),
            ({"id": 7, "image": PNG}, {"id": 7, "image": "[image]"}),
            (json.dumps({"photo": f"data:image/png;base64,{PNG}"}), '{"photo": "[image]"}'),
            (PNG, "[image]"),
        ],
    )
    def test_an_image_is_kept_as_an_image(self, result, left):
        call = call_with(result)

        assert (call.result, call.images) == (left, (Attachment("attachment", "image/png", PNG),))

    def test_what_a_search_hides_and_what_the_model_cites(self):
        page = {"type": "web_search_result", "title": "Returns", "encrypted_content": "AAAA"}
        content = [
            {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
            {"type": "web_search_tool_result", "tool_use_id": "s", "content": [page]},
            {"type": "text", "text": "30 days.", "citations": [{"cited_text": "Returns: 30 days"}]},
        ]
        grounding = {"webSearchQueries": ["q"], "groundingChunks": [{"retrievedContext": {"text": "Returns: 30 days"}}]}
        gemini = {"candidates": [{"content": {"parts": [{"text": "30 days."}]}, "groundingMetadata": grounding}]}

        for reply in map(read_reply, ({"role": "assistant", "content": content}, gemini)):
            assert (reply.context, reply.tool_calls[0].result_hidden) == (["Returns: 30 days"], True)
            assert "AAAA" not in str(reply)
        assert read_reply([{"type": "web_search_call", "id": "w"}, DONE]).tool_calls[0].result_hidden


class TestUsage:
    @pytest.mark.parametrize(
        ("usage", "read"),
        [
            ({"prompt_tokens": 10, "completion_tokens": 20, "total_tokens": 930}, Usage(10, 920)),
            ({"promptTokenCount": 9, "candidatesTokenCount": 2, "cachedContentTokenCount": 4}, Usage(9, 2, 4)),
            ({"prompt_token_count": 9, "thoughts_token_count": 5, "total_token_count": 14}, Usage(9, 5)),
            ({"inputTokens": 1, "outputTokens": 2, "cacheWriteInputTokens": 7, "totalTokens": 10}, Usage(8, 2, 0, 7)),
            ({"inputTokens": 8, "outputTokens": 2, "cacheReadInputTokens": 7, "totalTokens": 10}, Usage(8, 2, 7)),
        ],
    )
    def test_every_token_is_counted_once(self, usage, read):
        assert read_reply({"output": "x", "usage": usage}).usage == read

    def test_a_total_beside_two_models_is_priced_as_neither(self):
        usage = {"input_tokens": 1, "output_tokens": 1}
        messages = [{**DONE, "model": model, "usage": usage} for model in ("dear", "cheap")]

        reply = read_reply({"messages": messages, "usage": {"input_tokens": 900, "output_tokens": 1}})

        assert (reply.usage, reply.model, reply.usage_by_model) == (Usage(900, 1), None, {})


class TestEnvelopes:
    @pytest.mark.parametrize(
        "value",
        [
            {"value": {"messages": THREAD}, "interrupts": []},
            {"input": {"messages": THREAD[:1]}, "output": {"messages": THREAD}},
            {"inputs": {}, "outputs": {"messages": THREAD}},
            {"output": THREAD},
            {"input": "Oslo?", "output": "Bergen.", "intermediate_steps": []},
            [{"route": {"next": "desk"}}, {"desk": {"messages": THREAD[1]}, "audit": None}, {"__interrupt__": []}],
            {"result": {"messages": THREAD}},
            {"input": "Oslo?", "chat_history": THREAD[:1], "output": "Bergen."},
            {
                "contents": [
                    {"role": "user", "parts": [{"text": "Oslo?"}]},
                    {"role": "model", "parts": [{"text": "Bergen."}]},
                ]
            },
            {
                "type": "agent_result",
                "stop_reason": "end_turn",
                "message": {"role": "assistant", "content": [{"text": "Bergen."}]},
            },
            {
                "gen_ai.output.messages": json.dumps(
                    [{"role": "assistant", "parts": [{"type": "text", "content": "Bergen."}]}]
                )
            },
        ],
    )
    def test_a_known_one_is_opened(self, value):
        assert read_reply(value, structured=True).output == "Bergen."

    @pytest.mark.parametrize(
        ("value", "cause"),
        [
            ({"answer": "Bergen.", "debug": {"history": THREAD}}, r"messages at `debug\.history\[0\]`"),
            ({"message": THREAD[1], "done": True}, "messages at `message`"),
            ({"messages": THREAD, "output": THREAD[1]}, "one place"),
            ([{"from": "human", "value": "Oslo?"}], "ShareGPT"),
            ({"conversations": [{"from": "human", "value": "Oslo?"}], "id": 1}, "messages at `conversations"),
            ({"messages": [["user", "Oslo?"], ["assistant", "Bergen."]]}, "messages at `messages`"),
            ({"messages": [{"source": "user", "content": "Oslo?", "models_usage": None}]}, "AutoGen"),
            ({"text": "Bergen.", "chat_history": [{"role": "USER", "message": "Oslo?"}]}, "messages at"),
            ({"parts": [{"text": "Oslo?", "thought": True}, {"text": "Bergen."}], "id": 1}, "messages at"),
            ({"model": "m", "response": "Bergen.", "thinking": "Oslo?", "done": True}, "Ollama"),
            ({"object": "text_completion", "model": "m", "choices": [{"text": "Bergen."}]}, "text completion"),
            ([["updates", {"desk": {"messages": THREAD}}]], "one `stream_mode`"),
            ([{"messages": THREAD}, {"messages": [DONE]}], "a whole run"),
        ],
    )
    def test_any_other_is_refused_with_its_cause(self, value, cause):
        with pytest.raises(CallError, match=cause):
            read_reply(value, structured=True)

    def test_an_executor_repeats_the_prompt_beside_its_answer(self):
        assert read_reply({"input": "Oslo?", "output": "No."}, prompt="Oslo?", structured=True).output == "No."

    def test_a_result_that_has_only_the_last_message_does_not_report_the_calls(self):
        result = {"stop_reason": "end_turn", "message": {"role": "assistant", "content": [{"text": "Done."}]}}
        from_a_chat = {
            "candidates": [{"content": {"parts": [{"text": "Hi"}]}}],
            "automatic_function_calling_history": None,
        }

        assert read_reply(result).tool_calls is read_reply(from_a_chat).tool_calls is None

    def test_calls_beside_a_response_are_kept(self):
        response = {"output": {"message": {"role": "assistant", "content": [{"text": "Done."}]}}}

        assert read_reply({**response, "tool_calls": [{"name": "refund"}]}).tool_calls[0].name == "refund"

    @pytest.mark.parametrize(
        "value",
        [
            {"input": [THREAD[0], REFUND], "output": DONE},
            {"inputs": {"messages": [THREAD[0], REFUND]}, "outputs": {"choices": [{"message": DONE}]}},
            {"object": "response", "input": [{"type": "function_call", "name": "refund"}], "output": [DONE]},
            {"messages": THREAD, "response": {"choices": [{"message": REFUND}]}},
            {"messages": THREAD, "worker_messages": [{"type": "ai", "tool_calls": [{"name": "refund"}]}]},
            {"messages": THREAD, "intermediate_steps": [[{"tool": "refund", "tool_input": {}}, "ok"]]},
        ],
    )
    def test_calls_in_a_part_that_is_not_read_are_said_to_be_unseen(self, value):
        assert "calls to `refund` under" in read_reply(value, structured=True).unseen_calls
        assert read_reply(value, prompt="Again", earlier_calls=["refund"]).unseen_calls is None

    @pytest.mark.parametrize(
        "value",
        [
            {"input": {"messages": [REFUND]}, "output": {"messages": [REFUND, DONE]}},
            {"messages": THREAD, "expected": [REFUND]},
            {"messages": THREAD, "tools": [{"type": "function", "function": {"name": "refund", "parameters": {}}}]},
        ],
    )
    def test_but_not_a_repeat_a_reference_or_a_tools_definition(self, value):
        assert read_reply(value).unseen_calls is None

    def test_calls_among_a_messages_extras_are_read(self):
        assert read_reply([{**DONE, "additional_kwargs": REFUND}]).tool_calls[0].name == "refund"

    def test_a_listing_of_tools_is_no_call(self):
        content = [{"type": "mcp_tool_listing", "tools": [{"name": "refund"}]}, {"type": "text", "text": "Done."}]

        assert read_reply([{**DONE, "content": content}]) == read_reply([DONE])

    def test_a_reply_object_may_name_its_trace(self):
        assert read_reply({"output": "Done.", "traceId": "t", "spanId": "s"}) == read_reply("Done.")

    @pytest.mark.parametrize("kind", ["program", "program_output", "additional_tools", "configuration_update"])
    def test_a_harmless_item_refuses_nothing(self, kind):
        assert read_reply([{"type": kind, "id": "i"}, DONE]) == read_reply([DONE])


class TestATranscriptAsText:
    @pytest.mark.parametrize(
        "text", [json.dumps(THREAD), json.dumps({"messages": THREAD}, indent=2), "\n".join(map(json.dumps, THREAD))]
    )
    def test_it_is_read_if_it_holds_the_prompt(self, text):
        assert read_reply(text, prompt="Is it Oslo?") == read_reply(THREAD, prompt="Is it Oslo?")

    def test_or_a_call(self):
        text = json.dumps([REFUND, DONE])

        assert [call.name for call in read_reply(text).tool_calls] == ["refund"]

    @pytest.mark.parametrize("text", [str(THREAD), "[HumanMessage(content='Is it Oslo?'), AIMessage(content='No.')]"])
    def test_it_is_refused_as_python_prints_it(self, text):
        with pytest.raises(CallError, match="printed as text"):
            read_reply(text, prompt="Is it Oslo?")

    def test_or_with_each_message_printed(self):
        text = json.dumps({"messages": ["content='Is it Oslo?' additional_kwargs={}"]})

        with pytest.raises(CallError, match="no known format: text"):
            read_reply(text, prompt="Is it Oslo?")

    def test_a_dialogue_is_the_answer_only_if_the_agent_says_so(self):
        text = json.dumps(THREAD)

        assert '"verbatim": true' in read_reply(text, prompt="Write a chat.").fault
        for output in (text, THREAD):
            assert read_reply({"output": output, "verbatim": True}, structured=True) == Reply(text)
        assert read_reply([{**DONE, "content": text}]).fault is None

    @pytest.mark.parametrize("times", [1, 2, 3])
    @pytest.mark.parametrize("thread", [THREAD, THREAD[:1], [{"type": "human", "content": "Is it Oslo?"}]])
    def test_a_state_under_a_key_is_no_answer_however_often_it_is_encoded(self, thread, times):
        text = {"messages": thread}
        for _ in range(times):
            text = json.dumps(text)

        for value in ({"output": text}, {"result": text}, {"messages": [DONE], "output": text}):
            reply = read_reply(value, prompt="Is it Oslo?", structured=True)

            assert (reply.output, "looks like a transcript" in reply.fault) == ("", True)


class TestAnAgentInsideATool:
    def adk(self, name, args):
        parts = [{"functionCall": {"name": name, "args": args}}]
        return [{"author": "desk", "invocationId": "i", "content": {"role": "model", "parts": parts}}, DONE]

    def test_its_calls_are_said_to_be_unseen(self):
        assert "`billing`" in read_reply(self.adk("billing", {"request": "Refund it"})).unseen_calls
        assert read_reply(self.adk("refund", {"order": "A7"})).unseen_calls is None

    def test_until_the_agent_lists_them_all(self):
        listed = [{"name": "billing"}, {"name": "refund"}]

        reply = read_reply({"messages": self.adk("billing", {"request": "Refund it"}), "tool_calls": listed})

        assert ([call.name for call in reply.tool_calls], reply.unseen_calls) == (["billing", "refund"], None)

    def test_a_real_call_is_not_taken_for_the_structured_answer(self):
        call = {"type": "ai", "content": "", "tool_calls": [{"id": "c", "name": "refund", "args": {"order": "A7"}}]}

        reply = read_reply({"messages": [call], "structured_response": {"order": "A7", "state": "refunded"}})

        assert [call.name for call in reply.tool_calls] == ["refund"]
