"""What to say of data that cannot be read: what it is, if that can be told, and what to do."""

from evalgate.record.reply import Json
from evalgate.transcripts.values import Item, describe

_REMEDY = "return text, or a mapping with `output` and `tool_calls`"
_RESPONSES: dict[tuple[str, ...], str] = {  # by the keys that give each away
    ("model", "response", "done"): "a response of Ollama's `generate`; return its `response`, or use `chat`",
    ("object", "model", "choices"): "a text completion or one chunk; return its text, or all the chunks",
}
_UNREAD = {
    **_RESPONSES,
    ("run_type", "inputs"): "a LangSmith run; return its `outputs`",
    ("observations", "projectId"): "a Langfuse trace; return its `output`",
    ("event", "run_id", "data"): 'an event of LangChain\'s `astream_events`; stream with `stream_mode="messages"`',
    ("from", "value"): "a ShareGPT message; rename `from` to `role` (user or assistant), and `value` to `content`",
    ("source", "models_usage"): f"an AutoGen message; {_REMEDY}",
    ("role", "blocks"): f"a LlamaIndex message; {_REMEDY}",
    ("messages",): "a whole run or state, not one message; return one of them",
}


def is_a_response(value: Item) -> bool:
    """Whether it is a model's response that no format reads, and so no structured output."""
    return any(value.keys() >= set(marks) for marks in _RESPONSES)


def unknown_item(item: Json, position: int) -> str:
    if known := _recognised(item):
        return f"item {position} of the reply is {known}"
    if isinstance(item, list) and item[:1] in (["messages"], ["updates"], ["values"], ["custom"]):
        return "the reply is a LangGraph stream in several modes at once; ask for one `stream_mode`"
    return f"item {position} of the reply is a message in no known format: {describe(item)}; {_REMEDY}"


def unknown_reply(value: Json, messages_at: str = "") -> str:
    if known := _recognised(value, but=("messages",)):
        return f"the reply is {known}"
    if messages_at:
        return (
            f"the reply has messages at `{messages_at}`, in an envelope that is not known: {describe(value)}; "
            'return the messages themselves, or `{"output": ..., "verbatim": true}` if all of it is the answer'
        )
    return f"expected text, a list of messages, or a mapping with `output` or `messages`, got {describe(value)}"


def _recognised(item: Json, but: tuple[str, ...] = ()) -> str | None:
    keys = set(item) if isinstance(item, dict) else set()
    return next((what for marks, what in _UNREAD.items() if marks != but and keys.issuperset(marks)), None)
