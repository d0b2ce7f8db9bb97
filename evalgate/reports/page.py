"""The shell of every HTML page. Data goes in as JSON, and the page's script shows it through text nodes alone."""

import hashlib
import re
from binascii import b2a_base64
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic_core import to_json

TEMPLATES = Path(__file__).with_name("templates")

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./([\w-]+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:const|function) (\w+))", re.MULTILINE)


def page(entry: str, data: object, details: Iterable[bytes] = (), *, served: bool = False) -> Iterator[bytes]:
    """The page that the module `entry` draws.

    Each of `details` is JSON Lines, parsed only when it is looked at. Only a `served` page may ask its server for more.
    """
    modules = _modules(entry, {})
    script = "const modules = {};\n" + "".join(_scoped(name, source) for name, source in modules.items())
    style = "".join(_read(f"{name}.css") for name in modules if (TEMPLATES / f"{name}.css").exists())
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    if served:
        policy += "; connect-src 'self'"
    yield _read("page.html").format(policy=policy, style=style).encode()
    yield _embedded('id="data"', to_json(data, inf_nan_mode="null"))
    for lines in details:
        yield _embedded('class="details"', lines)
    yield f'<script type="module">{script}</script>\n'.encode()


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """The sources of a module and of all that it imports, each after those that it needs."""
    if name not in found:
        source = _read(f"{name}.js")
        for _, imported in _IMPORT.findall(source):
            _modules(imported, found)
        found[name] = source
    return found


def _scoped(name: str, source: str) -> str:
    """A module as a block of the page's one script, since a page that is one file has nothing to import from."""
    exported = ", ".join(match[2] for match in _EXPORT.finditer(source))
    body = _EXPORT.sub(r"\1", _IMPORT.sub(r'const \1 = modules["\2"];', source))
    return f'{{\n{body}modules["{name}"] = {{ {exported} }};\n}}\n'


def _read(name: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b2a_base64(hashlib.sha256(source.encode()).digest(), newline=False).decode()}'"


def _embedded(attribute: str, json: bytes) -> bytes:
    # With no `<` in it, nothing in the data can end the element.
    return b'<script type="application/json" %b>%b</script>\n' % (attribute.encode(), json.replace(b"<", rb"\u003c"))
