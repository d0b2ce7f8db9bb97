"""A mapping's own word that the agent failed."""

import re

from evalgate.common.text import as_text
from evalgate.record.reply import Json
from evalgate.transcripts.values import Item, first, folded

_ERROR_KEY = re.compile(r"(is|has)?(er+or+s?|err|exception)(message|msg|text)?")
_ABOUT_AN_ERROR = re.compile(r"(error|status)?(code|type)?|message|details?|requestid|ok|success|(stack)?trace(back)?")


def error_keys(value: Item) -> list[str]:
    """The keys, in any spelling, of the errors that say anything."""
    return [key for key in value if _ERROR_KEY.fullmatch(folded(key)) and _says_anything(value[key])]


def reported_error(value: Json) -> str | None:
    """The fault, if the value reports one."""
    if not isinstance(value, dict):
        return None
    if key := next(iter(error_keys(value)), ""):
        cause = first(value, f"{key}.message") or value[key]
    elif value.get(key := "status") == "error":
        cause = first(value, "message", "detail", key)
    else:
        return None
    return f"the agent's run did not finish, by its reply's `{key}`: {as_text(cause)}"


def has_only_an_error(value: Item) -> bool:
    """Whether no key could hold an answer, as one does in `{"valid": false, "errors": [...]}`."""
    keys = (folded(key) for key, item in value.items() if item not in (None, "", [], {}))
    return bool(reported_error(value)) and all(_ERROR_KEY.fullmatch(k) or _ABOUT_AN_ERROR.fullmatch(k) for k in keys)


def _says_anything(error: Json) -> bool:
    parts = error.values() if isinstance(error, dict) else error if isinstance(error, list) else [error]
    return any(part.strip() if isinstance(part, str) else part for part in parts)
