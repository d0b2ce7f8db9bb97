"""Images and text files that are inside a message or a tool's result. Links are never followed."""

import base64
import re

from evalgate.record.reply import Attachment, Json
from evalgate.transcripts.values import Item, first, tag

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
