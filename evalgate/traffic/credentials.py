"""The keys that calls carry, and the placeholders that let an agent start without them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from evalgate.common.env_files import read_env_files
from evalgate.common.secrets import is_ordinary

PLACEHOLDER = "evalgate-placeholder-for-"

# An SDK takes any one of a group, and refuses to make a client with none.
_SDK_VARIABLES = (
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("OPENAI_API_KEY",),
    ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
)


def key_variables(environ: Mapping[str, str], sent: Iterable[str] = ()) -> list[str]:
    """The names of the variables that SDKs find keys in, and of those whose values were sent as credentials."""
    known, values = {name for group in _SDK_VARIABLES for name in group}, {key for key in sent if not is_ordinary(key)}
    return sorted(
        name for name, value in environ.items() if value.strip() in values or (name in known and value.strip())
    )


def placeholders(variables: Iterable[str], environ: Mapping[str, str], root: Path) -> dict[str, str]:
    """A stand-in for each of these keys that the agent has no other way to get."""
    loaded = read_env_files((root / ".env", root / ".env.local"), environ)  # a loader would not override a placeholder
    at_hand = {name for name, value in (*environ.items(), *loaded) if value.strip()}
    at_hand |= {name for group in _SDK_VARIABLES if not at_hand.isdisjoint(group) for name in group}
    return {name: PLACEHOLDER + name for name in variables if name not in at_hand}
