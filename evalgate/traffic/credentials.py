"""The keys that calls carry, and the placeholders that let an agent start without them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

PLACEHOLDER = "evalgate-placeholder-for-"
CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|cookie|signature|^(sig|code)$", re.IGNORECASE)

# An SDK takes any one of a group, and refuses to make a client with none.
_SDK_VARIABLES = (
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("OPENAI_API_KEY",),
    ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
)


def key_variables(environ: Mapping[str, str], sent: Iterable[str] = ()) -> list[str]:
    """The names of the variables that SDKs find keys in, and of those whose values were sent as credentials."""
    known, values = {name for group in _SDK_VARIABLES for name in group}, set(sent)
    return sorted(
        name for name, value in environ.items() if value.strip() in values or (name in known and value.strip())
    )


def placeholders(variables: Iterable[str], environ: Mapping[str, str], root: Path) -> dict[str, str]:
    """A stand-in for each of these keys that the agent has no other way to get."""
    at_hand = {name for name, value in environ.items() if value.strip()} | dotenv_variables(root)
    at_hand |= {name for group in _SDK_VARIABLES if not at_hand.isdisjoint(group) for name in group}
    return {name: PLACEHOLDER + name for name in variables if name not in at_hand}


def dotenv_variables(root: Path) -> set[str]:
    """The variables in the agent's `.env` files. They get no placeholder, since loaders would not override it."""
    names = set()
    for file in (root / ".env", root / ".env.local"):
        with suppress(OSError):
            text = file.read_text("utf-8-sig", "replace")
            names |= set(re.findall(r"""^[ \t]*(?:export +)?(\w+)[ \t]*=[ \t]*["']?[^\s"'#]""", text, re.MULTILINE))
    return names
