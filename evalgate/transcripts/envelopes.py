"""The wrappers that frameworks and tracing tools put around a transcript. Each is opened or refused."""

from collections.abc import Iterator
from itertools import pairwise

from evalgate.record.reply import Json
from evalgate.transcripts.content import ROLES
from evalgate.transcripts.formats import format_of, gemini, langchain, openai_responses, pydantic_ai, spans
from evalgate.transcripts.values import Item, tag

_THREAD_KEYS = ("contents", "events", "spans")  # of a Gemini request, an ADK session and a trace
_RESULT_KEYS = ("output", "outputs", "value")  # of a trace, a LangSmith run and LangGraph's `invoke(version="v2")`
_SPEAKERS = (*ROLES, "model", "human", "ai", "bot", "agent", "chatbot", "gpt")
_BODY_KEYS = {"content", "parts", "tool_calls", "blocks", "text", "message"}


def thread_in(value: Item, *, structured: bool) -> list[Json] | None:
    """The list of messages in a mapping, if it has one."""
    messages = value.get("messages")
    if isinstance(messages, list):
        # An empty list says nothing about the calls, so other keys decide.
        is_thread = not structured or any(format_of(item) or _has_role(item) for item in messages)
        if (messages and is_thread) or (not messages and value.keys() == {"messages"}):
            return messages
    lists = (items for key in _THREAD_KEYS if isinstance(items := value.get(key), list))
    return next((items for items in lists if any(map(_is_message, items)) and "output" not in value), None)


def key_of_result(value: Item) -> str | None:
    """The key under which a mapping holds the run's result, if that is a transcript."""
    keys = [key for key in value if key not in ("case", "trial")]
    return next((key for key in (keys if len(keys) == 1 else _RESULT_KEYS) if holds_messages(value.get(key))), None)


def holds_messages(value: Json) -> bool:
    return _is_message(value) or bool(path_of_messages(value))


def path_of_messages(value: Json) -> str:
    """Where the first message inside a value is, such as `.state.messages[0]`. Empty if there is none."""
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in entries:
        if not isinstance(item, dict | list):
            continue
        step = f"[{key}]" if isinstance(key, int) else f".{key}"
        if _is_message(item) or _is_foreign(item):
            return step
        if path := path_of_messages(item):
            return step + path
    return ""


def opened(items: list[Json]) -> list[Json]:
    """The messages in a list, whichever of LangGraph's stream modes it came from."""
    items = [_unwrapped(item) for item in items]
    states = [item["messages"] for item in items if isinstance(item, dict) and isinstance(item.get("messages"), list)]
    if items and len(states) == len(items) and all(old == new[: len(old)] for old, new in pairwise(states)):
        items = states[-1]  # `values`: each state has the thread so far
    elif any(_is_update(item) and any(_added(item)) for item in items):
        items = [message for item in items for message in (_added(item) if _is_update(item) else [item])]
    return items


def _unwrapped(item: Json) -> Json:
    match item:
        case {"type": _, "ns": _, "data": data}:  # `version="v2"`
            return _unwrapped(data)
        case [dict(message), {"langgraph_node": _}]:  # `messages`
            return message
    return item


def _is_update(item: Json) -> bool:
    """Whether it is a LangGraph update, which maps each node's name to its changes to the state."""
    if not isinstance(item, dict) or format_of(item):
        return False
    return all(isinstance(changes, dict | None) or node == "__interrupt__" for node, changes in item.items())


def _added(update: Item) -> Iterator[Json]:
    for changes in update.values():
        if isinstance(changes, dict) and (messages := changes.get("messages")):
            yield from messages if isinstance(messages, list) else [messages]


def _has_role(item: Json) -> bool:
    return isinstance(item, dict) and "role" in item


def _is_foreign(item: Json) -> bool:
    """A message that no format reads, or a model's reasoning outside any message."""
    match item:
        case [["user" | "human", str()], ["assistant" | "ai", str()], *_]:  # LangChain's shorthand
            return True
        case {"from": str(speaker), "value": str()}:  # ShareGPT
            return speaker in _SPEAKERS
        case {"source": str(), "models_usage": _}:  # AutoGen
            return True
        case {"type": "thinking", "thinking": str()} | {"thought": True, "text": str()}:
            return True
    return False


def _is_message(item: Json) -> bool:
    """Whether it is certainly a message. The formats' own tests are looser, as they assume a transcript."""
    if not isinstance(item, dict):
        return False
    if tag(item, "role").lower() in _SPEAKERS and not _BODY_KEYS.isdisjoint(item):
        return True
    if langchain.fits(item):
        return langchain.unwrap(item)[0] in ("human", "ai")
    is_step = "call_id" in item and openai_responses.fits(item)
    return is_step or any(known.fits(item) for known in (gemini, pydantic_ai, spans))
