"""Finds the credentials that a request carries in its URL, its headers and its fields."""

import json
import re
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import parse_qsl

from evalgate.common.masking import MASK
from evalgate.common.secrets import (
    credentials_in_urls,
    is_credential,
    is_opaque,
    names_a_credential,
    suggests_a_credential,
    tokens_in_paths,
)
from evalgate.record.reply import Json

Found = dict[str, str]  # each credential, with the name that it was sent under

_READ_BY_THE_MODEL = ("messages", "contents", "variables", "properties", "input_examples")
_WEBHOOK = re.compile(r"://hooks?\.|/webhook\w*/|/bot\d+:")


def credentials_of(url: str, headers: Mapping[str, str], body: bytes | None = None) -> Found:
    """For a call to any service. Its body may be JSON or a form."""
    found = credentials_in_urls(url) | dict.fromkeys(tokens_in_paths(url) if _WEBHOOK.search(url) else (), "path")
    for name, value in headers.items():
        found |= dict.fromkeys(_in_header(name, value), name)
    if body:
        with suppress(ValueError, RecursionError):
            fields = json.loads(body) if body.lstrip().startswith((b"{", b"[")) else dict(parse_qsl(body.decode()))
            without_credentials("", fields, found)
    return found


def without_credentials(name: str, value: Json, found: Found, parent: str = "") -> Json:
    """A field of a request, with the mask in place of its credentials, which are added to `found`."""
    match value:
        case _ if name in _READ_BY_THE_MODEL:
            return value
        case str():
            return _text_without_credentials(name, value, found, parent)
        case list():
            return [without_credentials(name, item, found, parent) for item in value]
        case {"name": str(header), "value": str(text)} if _holds_headers(name):
            return {**value, "value": without_credentials(header, text, found, name)}
        case dict() if value.get("type") not in ("object", "OBJECT"):  # a schema only names its properties
            return {key: without_credentials(key, item, found, name) for key, item in value.items()}
    return value


def _text_without_credentials(name: str, text: str, found: Found, parent: str) -> str:
    if _holds_headers(parent):
        secrets = _in_header(name, text)
    elif name == "key":  # a search's filter has one too
        secrets = [text] if names_a_credential(parent) else []
    elif name.lower().replace("_", "") == "connectionstring" or is_credential(name, text):
        secrets = _in_header("authorization", text) if text.startswith(("Bearer ", "Basic ")) else [text]
    else:
        secrets = []
    if any(secrets):
        found |= dict.fromkeys(secrets, name)
        return MASK
    # What only looks like a credential is masked in files, but may decide the answer, so it is left in the request.
    if is_opaque(text) and (names_a_credential(parent) or (_holds_headers(parent) and not name.lower().endswith("id"))):
        found[text] = name
    if re.match(r"[\w+]+://\S+\Z", text):
        found |= dict.fromkeys(tokens_in_paths(text) if name in ("url", "server_url") and parent else (), name)
        for secret, parameter in credentials_in_urls(text).items():
            found[secret] = parameter
            text = re.sub(rf"(?<=[:=/]){re.escape(secret)}(?=[@:&;#]|\Z)(?!://)", MASK, text)
    return text


def _holds_headers(name: str) -> bool:
    return name.lower().endswith("headers")


def _in_header(name: str, value: str) -> list[str]:
    scheme, _, rest = value.strip().partition(" ")
    if name.lower() == "cookie":
        cookies = (cookie.strip().partition("=") for cookie in value.split(";"))
        return [
            text for key, _, text in cookies if is_opaque(text) or "sess" in key.lower() or is_credential(key, text)
        ]
    if not (suggests_a_credential(name) or scheme == "Bearer"):
        return []
    secrets = rest.split() or [scheme]
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(rest).decode().partition(":")
            secrets.append(password or user)
    return secrets
