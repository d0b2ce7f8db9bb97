"""The shell of every HTML page. Data goes in as JSON, and the page's script shows it through text nodes alone."""

import hashlib
from binascii import b2a_base64
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic_core import to_json

TEMPLATES = Path(__file__).with_name("templates")


def page(parts: Sequence[str], data: object, details: Iterable[bytes] = ()) -> Iterator[bytes]:
    """The page that these templates draw. Each of `details` is JSON Lines, parsed only when it is looked at."""
    style, script = _joined(["base", *parts], ".css"), _joined(["base", *parts], ".js")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    yield _joined(["page"], ".html").format(policy=policy, style=style).encode()
    yield _embedded('id="data"', to_json(data, inf_nan_mode="null"))
    for lines in details:
        yield _embedded('class="details"', lines)
    yield f'<script type="module">{script}</script>\n'.encode()


def _joined(names: Iterable[str], suffix: str) -> str:
    files = (TEMPLATES / (name + suffix) for name in names)
    return "\n".join(file.read_text(encoding="utf-8") for file in files if file.exists())


def _hash(source: str) -> str:
    return f"'sha256-{b2a_base64(hashlib.sha256(source.encode()).digest(), newline=False).decode()}'"


def _embedded(attribute: str, json: bytes) -> bytes:
    # With no `<` in it, nothing in the data can end the element.
    return b'<script type="application/json" %b>%b</script>\n' % (attribute.encode(), json.replace(b"<", rb"\u003c"))
