"""The model APIs whose calls can be read, and where each keeps the parts of a request."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from evalgate.common.text import as_text
from evalgate.record.reply import Json

Item = dict[str, Json]


@dataclass(frozen=True, kw_only=True)
class Results:
    """How an API carries tool results."""

    within: str | None = None  # the key of a message's parts, unless a result is a message by itself
    is_one: Callable[[Item], bool]
    told: Callable[[Item, Json, bool], Item]  # the keys to set so that the model is told this result, or this error


@dataclass(frozen=True, kw_only=True)
class Api:
    path: str  # a pattern for the end of the URL's path
    needs: tuple[str, ...] = ()  # keys that tell its requests from those of another service with such a path
    kind: Literal["chat", "embeddings", "compaction", "free"] = "chat"
    thread: str = "input"
    system: tuple[str, ...] = ()
    results: Results | None = None


def _as_text(told: Json, failed: bool) -> str:
    """For an API that has no flag for a failure."""
    return f"Error: {as_text(told)}" if failed else as_text(told)


def _gemini_told(part: Item, told: Json, failed: bool) -> Item:
    key = "functionResponse" if "functionResponse" in part else "function_response"
    response = {"error": told} if failed else told if isinstance(told, dict) else {"output": told}
    return {key: {**{name: value for name, value in part[key].items() if name != "parts"}, "response": response}}


ANTHROPIC = Api(
    path="/messages",
    needs=("messages", "model"),
    thread="messages",
    system=("system",),
    results=Results(
        within="content",
        is_one=lambda block: block.get("type") == "tool_result",
        told=lambda _, told, failed: {"content": as_text(told), "is_error": failed},
    ),
)
OPENAI_CHAT = Api(
    path="/chat/completions",
    needs=("messages",),
    thread="messages",
    results=Results(
        is_one=lambda message: message.get("role") in ("tool", "function"),
        told=lambda _, told, failed: {"content": _as_text(told, failed)},
    ),
)
OPENAI_RESPONSES = Api(
    path="/responses",
    needs=("input",),
    system=("instructions",),
    results=Results(
        is_one=lambda item: str(item.get("type")).endswith("_call_output"),
        told=lambda _, told, failed: {"output": _as_text(told, failed)},
    ),
)
GEMINI = Api(
    path=":(streamG|g)enerateContent",
    needs=("contents",),
    thread="contents",
    system=("systemInstruction", "system_instruction"),
    results=Results(
        within="parts",
        is_one=lambda part: isinstance(part.get("functionResponse") or part.get("function_response"), dict),
        told=_gemini_told,
    ),
)
_APIS = (
    ANTHROPIC,
    replace(ANTHROPIC, path=":(streamR|r)awPredict", needs=("messages", "anthropic_version")),  # on Vertex AI
    OPENAI_CHAT,
    OPENAI_RESPONSES,
    GEMINI,
    Api(path="/responses/compact", needs=("model",), kind="compaction", system=("instructions",)),
    Api(path="/embeddings", needs=("input",), kind="embeddings"),
    Api(path=":embedContent|:batchEmbedContents", kind="embeddings"),
    Api(path="/messages/count_tokens|/responses/input_tokens|:countTokens|/v1/moderations", kind="free"),
)
# A call to one of these that cannot be read leaves the trial's tools unknown.
_SURELY_A_MODEL = (
    r"/v1/messages|/v1/responses|/chat/completions|:(streamG|g)enerateContent"
    r"|/model/[^/]+/(converse|converse-stream|invoke|invoke-with-response-stream)"  # Bedrock
    r"|/v1(alpha|beta\d?)?/interactions"  # Gemini
    r"|/v1/sessions/[^/]+/events"  # Anthropic's hosted agents
    r"|/threads/(thread_\w+/)?runs(/[^/]+/submit_tool_outputs)?"  # OpenAI's Assistants
    r"|/(v1|openai)/realtime"  # a WebSocket, which `/responses` can be too
)
MODEL_IN_URL = re.compile(r"(?<=/models/)[^/:]+(?=:)|(?<=/deployments/)[^/]+")
ENDPOINTS = f"({'|'.join([*(api.path for api in _APIS), _SURELY_A_MODEL])})/?$"


def api_of(path: str, body: Item) -> Api | None:
    fitting = (api for api in _APIS if all(key in body for key in api.needs))
    return next((api for api in fitting if re.search(f"({api.path})/?$", path)), None)


def offered_tools(body: Item) -> set[str]:
    """A stored prompt or a cache may hold tools, so it counts as one, as a server of tools does."""
    stored = {key for key in ("prompt", "cachedContent", "cached_content") if body.get(key)}
    items = body["input"] if isinstance(body.get("input"), list) else []
    added = [item.get("tools") for item in items if isinstance(item, dict) and item.get("type") == "additional_tools"]
    return {*_tool_names([body.get("tools"), body.get("functions"), *added]), *stored}


def _tool_names(tools: Json) -> Iterator[str]:
    match tools:
        case str():
            yield tools
        case list():
            yield from (name for tool in tools for name in _tool_names(tool))
        case {"function": inner} | {"custom": inner} | {"tools": inner} | {"allowed_tools": list(inner)} if inner:
            yield from _tool_names(inner)
        case {"name": str(name)} | {"type": str(name)}:
            yield name
        case dict():  # Gemini's: lists of functions, and a key for each tool of its own
            yield from _tool_names([inner if isinstance(inner, list) else key for key, inner in tools.items()])


def is_surely_a_model(path: str, body: Item) -> bool:
    if path.endswith("/messages") and body:  # services that send mail or texts have this path too
        return False
    return bool(re.search(f"({_SURELY_A_MODEL})/?$", path))
