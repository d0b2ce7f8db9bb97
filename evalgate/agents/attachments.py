"""The content of a file that comes with a prompt."""

import base64
from pathlib import Path

from evalgate.common.files import read_bytes, read_text
from evalgate.record.reply import Attachment

IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}


def read_attachment(path: Path) -> Attachment:
    if media_type := IMAGE_TYPES.get(path.suffix.lower()):
        return Attachment(path.name, media_type, base64.b64encode(read_bytes(path)).decode())
    return Attachment(path.name, "text/plain", read_text(path))
