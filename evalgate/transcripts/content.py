"""A message's content: text, images, files, and the parts that each format reads in its own way."""

import base64
import re
from collections.abc import Callable, Container, Iterator

from evalgate.common.errors import CallError
from evalgate.record.reply import Attachment, Json, Message
from evalgate.transcripts.events import Cited, Event
from evalgate.transcripts.values import Item, describe, first, required, tag, unexpected

IMAGE = "[image]"

_DATA_URL = re.compile(r"data:([\w.+/-]+)(?:;[\w=-]+)*;base64,(.*)", re.DOTALL)
_DATA_KEYS = (
    *("image_url.url", "image_url", "file.file_data", "file_data"),  # OpenAI
    *("source.data", "base64"),  # Anthropic, LangChain
    *("inline_data.data", "inlineData.data"),  # Gemini
    *("image.source.bytes.data", "image.source.bytes"),  # Strands, Bedrock
    *("data.data", "data.url", "data", "image", "url"),  # the AI SDK, pydantic-ai, MCP
)
_MEDIA_KEYS = (
    *("source.media_type", "inline_data.mime_type", "inlineData.mimeType"),
    *("mime_type", "media_type", "mediaType", "mimeType"),
)
_IMAGE_SIGNATURES = {"iVBOR": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}
_IMAGE_IN_TEXT = re.compile(
    r"(?:data:image/\w+;base64,|(?<![\w+/-]))((?:iVBOR|/9j/|_9j_|R0lGOD|UklGR[\w+/-]{6}XRUJQ)[\w+/-]{40,}={0,2})",
    re.ASCII,
)


def attachment_in(part: Item) -> Attachment | None:
    data, media_type = first(part, *_DATA_KEYS), str(first(part, *_MEDIA_KEYS))
    name = str(first(part, "filename", "file.filename", "title") or "attachment")
    if not isinstance(data, str):
        return None
    if first(part, "source.type") == "text":
        return Attachment(name, "text/plain", data)
    if url := _DATA_URL.fullmatch(data):
        media_type, data = url.groups()
    data = data.replace("-", "+").replace("_", "/")  # pydantic writes the URL-safe alphabet
    media_type = next((kind for start, kind in _IMAGE_SIGNATURES.items() if data.startswith(start)), media_type)
    try:
        content = base64.b64decode(data, validate=True)
        if media_type.startswith("text/") or media_type == "application/json":
            return Attachment(name, media_type, content.decode())
    except ValueError:
        return None
    return Attachment(name, media_type, data) if media_type in _IMAGE_SIGNATURES.values() else None


def take_images(result: Json, images: list[Attachment]) -> Json:
    """A tool's result with `[image]` in place of each image, which is added to `images`."""

    def take(found: re.Match[str]) -> str:
        image = attachment_in({"data": found[1]})
        images.extend([image] if image else [])
        return IMAGE if image else found[0]

    if isinstance(result, str):
        return _IMAGE_IN_TEXT.sub(take, result)
    if isinstance(result, list):
        return [take_images(item, images) for item in result]
    if not isinstance(result, dict):
        return result
    if _is_media_part(result) and (image := attachment_in(result)) and image.is_image:
        images.append(image)
        return {"type": "text", "text": IMAGE}
    return {key: take_images(item, images) for key, item in result.items()}


def _is_media_part(item: Item) -> bool:
    """Whether the item is only media. A record that has an image among other fields is not, as those are evidence."""
    kind = tag(item, "type") or tag(item, "kind")
    is_wrapper = item.keys() <= {"image", "inline_data", "inlineData"}
    return is_wrapper or "image" in kind or kind in ("media", "binary", "file", "file-data")


PartReader = Callable[[Item], list[Event] | None]  # None for a part that is not the format's own

ROLES = ("system", "developer", "user", "assistant", "tool", "function")

_TEXT_KEYS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_ABOUT_TOOLS = re.compile(r"tool(?!s\b|_listing\b)|function.?(call|resp)|_call\b", re.IGNORECASE)


def read_content(role: str, content: Json, read_part: PartReader = lambda part: None) -> Iterator[Event]:
    """What was said, and then the message's calls and results. Reasoning and other unknown parts are left out."""
    texts: list[str] = []
    attachments: list[Attachment] = []
    events: list[Event] = []
    cited: list[Cited] = []
    for part in _parts(content):
        if (own := read_part(part)) is not None:
            events += own
            texts.append("")
        elif (text := _text(part)) is not None:
            texts.append(text)
            cited += _citations(part)
        else:
            _refuse_tools(part, tag(part, "type") or " ".join(part))
            if role == "user" and (attachment := attachment_in(part)):
                attachments.append(attachment)
    if role == "assistant" and (any(texts) or not events):
        yield Message("assistant", _speech(texts))
    elif role == "user" and (any(texts) or attachments):
        yield Message("user", "\n".join(filter(None, texts)), tuple(attachments))
    yield from events
    yield from cited


def result_of(content: Json) -> Json:
    """A tool's result, with a list of text parts as the text itself."""
    if isinstance(content, list) and content:
        texts = [part.get("text") if isinstance(part, dict) and _is_text(part) else None for part in content]
        if all(isinstance(text, str) for text in texts):
            return "\n".join(map(str, texts))
    return content


def refuse_unread_calls(message: Item, read: Container[str] = ()) -> None:
    """Refuse a message with tool calls under a key that was not `read`. Skipping them would let a guardrail pass."""
    _refuse_tools(message, " ".join(key for key in message if message[key] and key not in read))


def _refuse_tools(item: Item, label: str) -> None:
    if _ABOUT_TOOLS.search(label):
        raise CallError(
            f"the reply has tool activity in a form that is unknown, or mixed with another: {describe(item)}; "
            "keep to one format, or return `output` and `tool_calls`"
        )


def _parts(content: Json) -> Iterator[Item]:
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, str):
            yield {"type": "text", "text": part}
        elif isinstance(part, dict) and isinstance(content, list):
            yield part
        elif part is not None:
            raise unexpected("content", "text or a list of parts", part)


def _is_text(part: Item) -> bool:
    return tag(part, "type") in _TEXT_KEYS or part.keys() == {"text"}


def _text(part: Item) -> str | None:
    if part.get("thought") or not _is_text(part):
        return None
    return required(part, _TEXT_KEYS.get(tag(part, "type"), "text"), str)


def _citations(part: Item) -> list[Cited]:
    sources = first(part, "citations", "annotations")  # Anthropic's key, and LangChain's
    quotes = (
        (tag(source, "cited_text") for source in sources if isinstance(source, dict)) if type(sources) is list else ()
    )
    return [Cited(text) for text in quotes if text]


def _speech(texts: list[str]) -> str:
    """Adjacent parts are one passage, as when citations split a sentence; a call between them starts another."""
    passages: list[list[str]] = [[]]
    for text in texts:
        if text:
            passages[-1].append(text)
        else:
            passages.append([])
    return "\n\n".join("".join(passage) for passage in passages if passage)
