"""A loopback model that uses tools, over Anthropic Messages, OpenAI chat and Responses, and Gemini, streamed or not.

    def think(chat):
        return chat.results[-1] if chat.results else [Use("find_order", {"id": chat.prompt})]

    with ToolModel(think) as model:
        project.run(env=model.env)
        assert len(model.requests) == 2

`think` is given each request as a `Chat`, and returns the model's text, a list of `Use`s or a `Raw` response. Like a
real provider, the server makes up new ids each time, and refuses any key but `KEY`. A judge's question and embeddings
are answered as `ModelServer` answers them.
"""

import json
from dataclasses import dataclass, field
from uuid import uuid4

from support.model_server import KEY, ModelServer, Raw, best_verdict, failure

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100


@dataclass
class Use:
    name: str
    args: dict = field(default_factory=dict)


@dataclass
class Chat:
    model: str
    system: str
    tools: list  # their names
    prompts: list  # the user's messages
    results: list  # as text: those of the tools since the user last spoke

    @property
    def prompt(self):
        return self.prompts[-1]


class ToolModel(ModelServer):
    def __init__(self, think, *, delay=0, judge=best_verdict):
        super().__init__(self._respond, delay=delay)
        self.think, self.judge = think, judge
        self.threads = {}  # by the id of a response, for `previous_response_id`
        self.env |= {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.url}

    @property
    def keyless_env(self):
        """As GitHub gives it to a fork."""
        return {name: "" if value == KEY else value for name, value in self.env.items()}

    def _respond(self, request):
        path, body = request.path.partition("?")[0], request.body
        if KEY not in " ".join([request.path, *request.headers.values()]):
            return failure(401, "Invalid key.", retry_after=None)
        if path.endswith("/embeddings") or "verdict" in (request.schema or {}).get("properties", {}):
            return self.judge(request)
        if (previous := body.get("previous_response_id")) and previous not in self.threads:
            return failure(400, "Previous response not found.", retry_after=None)
        items = body.get("messages") or body.get("contents") or body["input"]
        items = self.threads.get(previous, []) + (
            [{"role": "user", "content": items}] if isinstance(items, str) else items
        )
        chat = _chat(body, path, items)
        if isinstance(thought := self.think(chat), Raw):
            return thought
        whole, stream = next(form for ending, form in _FORMS.items() if path.endswith(ending))
        response = whole(chat.model, *(("", thought) if isinstance(thought, list) else (thought, [])))
        if path.endswith("/responses"):
            self.threads[response["id"]] = items + response["output"]
        if not (body.get("stream") or "streamGenerate" in path):
            return Raw(body=response)
        return Raw(body="".join(map(_event, stream(response, body))), headers={"content-type": "text/event-stream"})


def _text(value):
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        return _text(value.get("text") or value.get("parts") or "")
    return value or ""


def _gemini(item, key):
    """Its API takes both spellings."""
    return item.get(f"function{key.title()}") or item.get(f"function_{key}")


def _chat(body, path, items):
    system = [body.get(key) for key in ("system", "instructions", "systemInstruction", "system_instruction")]
    prompts, results = [], []
    for item in items:
        content = item.get("content") or item.get("parts")
        parts = content if isinstance(content, list) else []
        returned = [_text(part.get("content")) for part in parts if part.get("type") == "tool_result"]
        returned += [json.dumps(each["response"]) for part in parts if (each := _gemini(part, "response"))]
        if item.get("role") == "tool" or item.get("type") == "function_call_output":
            results.append(_text(content or item.get("output")))
        elif returned:
            results += returned
        elif item.get("role") in ("system", "developer"):
            system.append(content)
        elif item.get("role") == "user":
            prompts, results = [*prompts, _text(content)], []
    tools = [each for tool in body.get("tools") or [] for each in _gemini(tool, "declarations") or [tool]]
    model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
    return Chat(model, _text(system), [tool.get("function", tool).get("name") for tool in tools], prompts, results)


def _id(prefix):
    return f"{prefix}_{uuid4().hex[:20]}"


def _pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


def _message(model, text, uses):
    calls = [{"type": "tool_use", "id": _id("toolu"), "name": use.name, "input": use.args} for use in uses]
    return {
        "id": _id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": calls or [{"type": "text", "text": text}],
        "stop_reason": "tool_use" if uses else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def _message_events(message, _request):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        else:
            pieces = _pieces(json.dumps(block["input"]))
            start, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **start}}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def _completion(model, text, uses):
    calls = [
        {"id": _id("call"), "type": "function", "function": {"name": use.name, "arguments": json.dumps(use.args)}}
        for use in uses
    ]
    message = (
        {"role": "assistant", "content": None, "tool_calls": calls} if uses else {"role": "assistant", "content": text}
    )
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if uses else "stop"}
    return {
        "id": _id("chatcmpl"),
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [choice],
        "usage": usage,
    }


def _completion_events(completion, request):
    [choice] = completion["choices"]
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(choice["message"]["content"] or ""))]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        deltas.append({"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]})
        pieces = _pieces(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
    chunk = {**completion, "object": "chat.completion.chunk", "usage": None}
    yield from ({**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas)
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield {**chunk, "choices": [], "usage": completion["usage"]}
    yield "[DONE]"


def _response(model, text, uses):
    calls = [
        {
            "type": "function_call",
            "id": _id("fc"),
            "call_id": _id("call"),
            "name": use.name,
            "arguments": json.dumps(use.args),
        }
        for use in uses
    ]
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = calls or [{"type": "message", "id": _id("msg"), "role": "assistant", "content": content}]
    return {
        "id": _id("resp"),
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": model,
        "output": [{**item, "status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _response_events(response, _request):
    events = [("created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            [part], place = item["content"], {**place, "content_index": 0}
            events.append(("output_item.added", {"output_index": index, "item": {**item, "content": []}}))
            events.append(("content_part.added", {**place, "part": {**part, "text": ""}}))
            events += [
                ("output_text.delta", {**place, "delta": piece, "logprobs": []}) for piece in _pieces(part["text"])
            ]
            events.append(("output_text.done", {**place, "text": part["text"], "logprobs": []}))
            events.append(("content_part.done", {**place, "part": part}))
        else:
            events.append(("output_item.added", {"output_index": index, "item": {**item, "arguments": ""}}))
            events += [
                ("function_call_arguments.delta", {**place, "delta": piece}) for piece in _pieces(item["arguments"])
            ]
            events.append(
                ("function_call_arguments.done", {**place, "arguments": item["arguments"], "name": item["name"]})
            )
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": response}))
    return [{"type": f"response.{kind}", "sequence_number": at, **data} for at, (kind, data) in enumerate(events)]


def _generated(model, text, uses):
    parts = [{"functionCall": {"name": use.name, "args": use.args}} for use in uses] or [{"text": text}]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
        "modelVersion": model,
        "responseId": _id("gen"),
    }


def _generated_events(response, _request):
    [candidate] = response["candidates"]
    parts = candidate["content"]["parts"]
    *earlier, last = [[{"text": piece}] for piece in _pieces(parts[0].get("text", ""))] or [parts]
    yield from (
        {**response, "candidates": [{"content": {"role": "model", "parts": each}, "index": 0}]} for each in earlier
    )
    yield {**response, "candidates": [{**candidate, "content": {"role": "model", "parts": last}}]}


_FORMS = {
    "/messages": (_message, _message_events),
    "/chat/completions": (_completion, _completion_events),
    "/responses": (_response, _response_events),
    "enerateContent": (_generated, _generated_events),
}
