"""A conversation as a script, and how each format tells it. A response uses 10 tokens in and 2 out."""

import json
from dataclasses import dataclass
from itertools import count

PROMPT = "Where is my order?"
USER = {"role": "user", "content": PROMPT}
USAGE = {"input_tokens": 10, "output_tokens": 2}


@dataclass(frozen=True)
class Call:
    name: str
    args: dict
    result: str
    failed: bool = False

    @property
    def id(self):
        return f"id-{self.name}"

    @property
    def arguments(self):
        return json.dumps(self.args)

    @property
    def unflagged(self):
        """The result in a format that has no flag for a failure."""
        return json.dumps({"content": self.result, "isError": True}) if self.failed else self.result


@dataclass(frozen=True)
class Step:
    """One response of the model, and the results of its calls."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    thought: str = ""
    model: str = "gpt-4o"
    cut: bool = False

    def ending(self, whole, cut):
        return cut if self.cut else whole

    def parts(self, thought, text, call):
        said = [make(words) for make, words in ((thought, self.thought), (text, self.text)) if words]
        return [*said, *map(call, self.calls)]


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


def text_part(text):
    return {"type": "text", "text": text}


def chat_results(step):
    return [{"role": "tool", "tool_call_id": call.id, "content": call.unflagged} for call in step.calls]


def openai_chat(step):
    calls = [{"id": call.id, "function": {"name": call.name, "arguments": call.arguments}} for call in step.calls]
    message = {"role": "assistant", "content": step.text, "reasoning_content": step.thought, "tool_calls": calls}
    choice = {"message": message, "finish_reason": step.ending("stop", "length")}
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    return [{"choices": [choice], "model": step.model, "usage": usage}, *chat_results(step)]


def openai_chat_stream(step):
    deltas = [{"reasoning_content": step.thought}, *({"content": half} for half in halves(step.text))]
    for index, call in enumerate(step.calls):
        deltas.append({"tool_calls": [{"index": index, "id": call.id, "function": {"name": call.name}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": half}}]} for half in halves(call.arguments)
        ]
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": step.ending("stop", "length")}]
    usage = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}
    return [*({"choices": [choice], "model": step.model} for choice in choices), usage, *chat_results(step)]


def openai_responses(step):
    output = step.parts(
        lambda text: {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": text}]},
        lambda text: {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]},
        lambda call: {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments},
    )
    status = step.ending("completed", "incomplete")
    results = [{"type": "function_call_output", "call_id": call.id, "output": call.unflagged} for call in step.calls]
    return [{"object": "response", "status": status, "output": output, "model": step.model, "usage": USAGE}, *results]


def openai_responses_stream(step):
    response, *results = openai_responses(step)
    deltas = [{"type": "response.output_text.delta", "delta": half} for half in halves(step.text)]
    return [
        {"type": "response.created"},
        *deltas,
        {"type": f"response.{response['status']}", "response": response},
        *results,
    ]


def anthropic(step):
    content = step.parts(
        lambda text: {"type": "thinking", "thinking": text},
        text_part,
        lambda call: {"type": "tool_use", "id": call.id, "name": call.name, "input": call.args},
    )
    about = {"model": step.model, "usage": USAGE, "stop_reason": step.ending("end_turn", "max_tokens")}
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": call.result, "is_error": call.failed}
        for call in step.calls
    ]
    return [{"role": "assistant", "content": content, **about}, *[{"role": "user", "content": results}] * bool(results)]


def anthropic_stream(step):
    message, *results = anthropic(step)
    start = {"role": "assistant", "content": [], "model": step.model, "usage": {"input_tokens": 10, "output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(message["content"]):
        key = "partial_json" if "input" in block else block["type"]
        events.append({"type": "content_block_start", "index": index, "content_block": {**block, key: "", "input": {}}})
        for half in halves(block.get(key) or json.dumps(block["input"])):
            events.append({"type": "content_block_delta", "index": index, "delta": {key: half}})
    ending = {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": {"output_tokens": 2}}
    return [*events, ending, {"type": "message_stop"}, *results]


def gemini(step):
    parts = step.parts(
        lambda text: {"text": text, "thought": True},
        lambda text: {"text": text},
        lambda call: {"functionCall": {"name": call.name, "args": call.args}},
    )
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": step.ending("STOP", "MAX_TOKENS")}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 1, "thoughtsTokenCount": 1}
    results = [
        {"functionResponse": {"name": call.name, "response": {"error" if call.failed else "output": call.result}}}
        for call in step.calls
    ]
    response = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": step.model}
    return [response, *[{"role": "user", "parts": results}] * bool(results)]


def gemini_stream(step):
    response, *results = gemini(step)
    (candidate,) = response["candidates"]
    parts = [part for part in candidate["content"]["parts"] if part.keys() != {"text"}]
    parts += [{"text": half} for half in halves(step.text)]
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    return [*chunks, {**response, "candidates": [{"finishReason": candidate["finishReason"]}]}, *results]


def adk(step):
    response, *results = gemini(step)
    (candidate,) = response.pop("candidates")
    partial = {"content": {"role": "model", "parts": [{"text": step.text[:3]}]}, "partial": True}
    events = [partial, {**response, **candidate}, *({"content": content} for content in results)]
    return [{"author": "desk", "invocationId": "i", **event} for event in events]


def bedrock(step):
    content = step.parts(
        lambda text: {"reasoningContent": {"reasoningText": {"text": text}}},
        lambda text: {"text": text},
        lambda call: {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.args}},
    )
    response = {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": step.ending("end_turn", "max_tokens"),
        "usage": {"inputTokens": 10, "outputTokens": 2, "totalTokens": 12},
    }
    results = [
        {"toolUseId": call.id, "content": [{"text": call.result}], "status": "error" if call.failed else "success"}
        for call in step.calls
    ]
    return [response, *({"role": "user", "content": [{"toolResult": result}]} for result in results)]


def bedrock_stream(step):
    response, *results = bedrock(step)
    events = [{"messageStart": {"role": "assistant"}}]
    for start, deltas in step.parts(
        lambda text: ({}, [{"reasoningContent": {"text": text}}]),
        lambda text: ({}, [{"text": half} for half in halves(text)]),
        lambda call: (
            {"toolUse": {"toolUseId": call.id, "name": call.name}},
            [{"toolUse": {"input": half}} for half in halves(call.arguments)],
        ),
    ):
        events += [
            {"contentBlockStart": {"start": start}},
            *({"contentBlockDelta": {"delta": each}} for each in deltas),
        ]
        events.append({"contentBlockStop": {}})
    ending = [{"messageStop": {"stopReason": response["stopReason"]}}, {"metadata": {"usage": response["usage"]}}]
    return [*events, *ending, *results]


def langchain(step):
    message = {
        "type": "ai",
        "content": f"<think>{step.thought}</think>{step.text}" if step.thought else step.text,
        "tool_calls": [{"id": call.id, "name": call.name, "args": call.args} for call in step.calls],
        "usage_metadata": USAGE,
        "response_metadata": {"model_name": step.model, "finish_reason": step.ending("stop", "length")},
    }
    results = [
        {
            "type": "tool",
            "tool_call_id": call.id,
            "content": call.result,
            "status": "error" if call.failed else "success",
        }
        for call in step.calls
    ]
    return [message, *results]


def langchain_stream(step):
    message, *results = langchain(step)
    chunks = [{"content": half} for half in halves(message["content"])]
    for index, call in enumerate(step.calls):
        deltas = [{"id": call.id, "name": call.name}, *({"args": half} for half in halves(call.arguments))]
        chunks += [{"tool_call_chunks": [{**delta, "index": index}]} for delta in deltas]
    chunks.append({key: message[key] for key in ("usage_metadata", "response_metadata")})
    messages = [*({"type": "AIMessageChunk", "content": "", **chunk} for chunk in chunks), *results]
    return [[message, {"langgraph_node": "model"}] for message in messages]


def pydantic_ai(step):
    parts = step.parts(
        lambda text: {"part_kind": "thinking", "content": text},
        lambda text: {"part_kind": "text", "content": text},
        lambda call: {"part_kind": "tool-call", "tool_call_id": call.id, "tool_name": call.name, "args": call.args},
    )
    results = [
        {"part_kind": "tool-return", "tool_call_id": call.id, "tool_name": call.name, "content": call.result}
        | {"outcome": "failed" if call.failed else "success"}
        for call in step.calls
    ]
    about = {"usage": USAGE, "model_name": step.model, "finish_reason": step.ending("stop", "length")}
    return [{"kind": "response", "parts": parts, **about}, {"kind": "request", "parts": results}]


def vercel_ai(step):
    content = step.parts(
        lambda text: {"type": "reasoning", "text": text},
        text_part,
        lambda call: {"type": "tool-call", "toolCallId": call.id, "toolName": call.name, "input": call.args},
    )
    for call in step.calls:
        result = (
            {"type": "tool-error", "error": call.result}
            if call.failed
            else {"type": "tool-result", "output": call.result}
        )
        content.append({"toolCallId": call.id, "toolName": call.name, **result})
    about = {"usage": {"inputTokens": 10, "outputTokens": 2}, "response": {"modelId": step.model}}
    return [{"content": content, "finishReason": step.ending("stop", "length"), **about}]


def vercel_ai_stream(step):
    events = [{"type": "start-step"}, {"type": "reasoning-delta", "delta": step.thought}]
    events += [{"type": "text-delta", "delta": half} for half in halves(step.text)]
    for call in step.calls:
        events.append(
            {"type": "tool-input-available", "toolCallId": call.id, "toolName": call.name, "input": call.args}
        )
        kind, key = ("error", "errorText") if call.failed else ("available", "output")
        events.append({"type": f"tool-output-{kind}", "toolCallId": call.id, key: call.result})
    return [*events, *[{"type": "finish", "finishReason": step.ending("stop", "length")}] * (not step.calls)]


def genai_messages(step):
    parts = step.parts(
        lambda text: {"type": "reasoning", "content": text},
        lambda text: {"type": "text", "content": text},
        lambda call: {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.args},
    )
    results = [{"type": "tool_call_response", "id": call.id, "response": call.unflagged} for call in step.calls]
    message = {"role": "assistant", "parts": parts, "finish_reason": step.ending("stop", "length")}
    return [message, *({"role": "tool", "parts": [result]} for result in results)]


def as_spans(attributes):
    """Each mapping of attributes as a span, in the order that they started."""
    for at, each in enumerate(attributes):
        status = {"code": 2 if each.pop("failed", False) else 0}
        pairs = [
            {"key": key, "value": {"intValue" if type(value) is int else "stringValue": value}}
            for key, value in each.items()
        ]
        yield {"spanId": f"s{at}", "startTimeUnixNano": str(at), "status": status, "attributes": pairs}


def otlp(attributes):
    return [{"resourceSpans": [{"scopeSpans": [{"spans": list(as_spans(attributes))[::-1]}]}]}]


def genai_spans(steps):
    history, spans = [{"role": "user", "parts": [{"type": "text", "content": PROMPT}]}], []
    for step in steps:
        told = genai_messages(step)
        model = {"operation.name": "chat", "response.model": step.model}
        model |= {"input.messages": json.dumps(history), "output.messages": json.dumps(told[:1])}
        model |= {f"usage.{key}": tokens for key, tokens in USAGE.items()}
        spans.append({f"gen_ai.{key}": value for key, value in model.items()})
        for call in step.calls:  # with no call id, as some instrumentors write them
            tool = {"operation.name": "execute_tool", "tool.name": call.name, "tool.call.result": call.result}
            spans.append({"failed": call.failed, **{f"gen_ai.{key}": value for key, value in tool.items()}})
        history += told
    return otlp(spans)


def openinference(steps):
    spans = []
    for step in steps:
        message = {"role": "assistant", "contents.0.message_content.type": "reasoning"}
        message |= {"contents.0.message_content.text": step.thought, "content": step.text}
        for at, call in enumerate(step.calls):
            message[f"tool_calls.{at}.tool_call.function.name"] = call.name
            message[f"tool_calls.{at}.tool_call.function.arguments"] = call.arguments
        model = {"model_name": step.model, "token_count.prompt": 10, "token_count.completion": 2}
        model |= {"finish_reason": step.ending("stop", "length")}
        model |= {f"output_messages.0.message.{key}": value for key, value in message.items()}
        if not spans:
            model |= {f"input_messages.0.message.{key}": value for key, value in USER.items()}
        spans.append({"openinference.span.kind": "LLM", **{f"llm.{key}": value for key, value in model.items()}})
        for call in step.calls:
            tool = {"tool.name": call.name, "output.value": call.result, "failed": call.failed}
            spans.append({"openinference.span.kind": "TOOL", **tool})
    return otlp(spans)


def claude_lines(steps):
    """Each block has a line, and a tool starts as soon as its block is whole."""
    for number, step in enumerate(steps):
        message, *results = anthropic(step)
        waiting = iter(results[0]["content"] if results else ())
        for block in message["content"]:
            yield {"type": "assistant", "message": {**message, "id": f"m{number}", "content": [block]}}
            if block["type"] == "tool_use":
                yield {"type": "user", "message": {"role": "user", "content": [next(waiting)]}}


def claude_code(steps):
    models = [step.model for step in steps]
    usage = {
        model: {"inputTokens": 10 * models.count(model), "outputTokens": 2 * models.count(model)} for model in models
    }
    result = {"type": "result", "subtype": "success", "result": steps[-1].text, "modelUsage": usage}
    notice = {"type": "system", "subtype": "informational", "content": "Compacted."}
    return [USER, notice, *claude_lines(steps), {**result, "stop_reason": steps[-1].ending("end_turn", "max_tokens")}]


def claude_session(steps):
    notice = {"type": "system", "content": "A hook ran."}
    lines = [{"type": "user", "message": USER}, notice, *claude_lines(steps)]
    return [{"type": "summary"}, *({**line, "sessionId": "s", "parentUuid": None} for line in lines)]


def codex_rollout(steps):
    def event(kind, **fields):
        return "event_msg", {"type": kind, **fields}

    lines = [event("task_started")]
    for text in ("<environment_context>\n</environment_context>", PROMPT):
        lines.append(("response_item", {"type": "message", "role": "user", "content": [text_part(text)]}))
    for number, step in enumerate(steps):
        response, *results = openai_responses(step)
        lines += [
            ("turn_context", {"model": step.model}),
            *(("response_item", item) for item in response["output"] + results),
        ]
        lines += [event("token_count", info={"total_token_usage": {"n": number}, "last_token_usage": USAGE})] * 2
    lines.append(event("turn_aborted", reason="interrupted") if steps[-1].cut else event("task_complete"))
    return [{"type": kind, "payload": payload} for kind, payload in lines]


def codex_exec(steps):
    events, ids = [USER, {"type": "thread.started"}, {"type": "turn.started"}], count()
    for step in steps:
        said = [
            {"type": "reasoning", "text": step.thought},
            *[{"type": "agent_message", "text": step.text}] * bool(step.text),
        ]
        items = [
            {"id": call.id, "type": "mcp_tool_call", "server": "shop", "tool": call.name, "arguments": call.args}
            | {"status": "failed" if call.failed else "completed", "result": {"content": [text_part(call.result)]}}
            for call in step.calls
        ]
        events += [{"type": "item.completed", "item": {"id": str(next(ids)), **item}} for item in said]
        events += [{"type": kind, "item": item} for kind in ("item.started", "item.completed") for item in items]
    usage = {key: tokens * len(steps) for key, tokens in USAGE.items()}
    return [*events, {"type": "turn.failed"} if steps[-1].cut else {"type": "turn.completed", "usage": usage}]


def step_by_step(write):
    return lambda steps: [USER, *(item for step in steps for item in write(step))]


_BY_STEP = (
    openai_chat,
    openai_responses,
    anthropic,
    gemini,
    adk,
    bedrock,
    langchain,
    pydantic_ai,
    vercel_ai,
    genai_messages,
)
STREAMS = (
    openai_chat_stream,
    openai_responses_stream,
    anthropic_stream,
    gemini_stream,
    bedrock_stream,
    langchain_stream,
    vercel_ai_stream,
)
WRITERS = {
    **{write.__name__: step_by_step(write) for write in (*_BY_STEP, *STREAMS)},
    **{
        write.__name__: write
        for write in (genai_spans, openinference, claude_code, claude_session, codex_rollout, codex_exec)
    },
}
