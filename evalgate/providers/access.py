"""A server's address and key, from the config and the environment."""

from collections.abc import Mapping

from evalgate.common.errors import UsageError
from evalgate.providers.headers import NAME, VARIABLE
from evalgate.providers.settings import check_url

_NO_SECRETS = (
    " Pull requests from forks and from Dependabot get no secrets: docs/github.md#forks has a workflow that runs them"
    " once a maintainer approves."
)


class MissingKey(UsageError):
    def advising(self, advice: str, environ: Mapping[str, str]) -> UsageError:
        on_github = environ.get("GITHUB_ACTIONS") == "true"
        return UsageError(f"{self}; {advice}.{_NO_SECRETS if on_github else ''}")


def find_key(environ: Mapping[str, str], *variables: str) -> str | None:
    """The first of these variables that is not blank, as GitHub leaves a secret that it withholds."""
    for variable in variables:
        if key := environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"{variable} holds a line break or another character that no API key has")
            return key
    return None


def require_key(environ: Mapping[str, str], *variables: str) -> str:
    if key := find_key(environ, *variables):
        return key
    raise MissingKey(f"{variables[0]} is {'blank' if variables[0] in environ else 'not set'}")


def fill_headers(headers: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    return {name: VARIABLE.sub(lambda match: require_key(environ, match[1]), value) for name, value in headers.items()}


def custom_headers(environ: Mapping[str, str], variable: str) -> dict[str, str]:
    """From a variable with one `Name: value` on each line, as the SDKs read it."""
    lines = (line.partition(":") for line in environ.get(variable, "").splitlines())
    headers = {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    if not all(NAME.fullmatch(name) and value.isascii() and value.isprintable() for name, value in headers.items()):
        raise UsageError(f"expected {variable} to hold one `Name: value` on each line, in ASCII")
    return headers


def find_base_url(configured: str | None, environ: Mapping[str, str], variable: str) -> str | None:
    if configured or not (url := environ.get(variable, "").strip()):
        return configured
    try:
        return check_url(url)
    except ValueError:
        raise UsageError(f"expected {variable} to be a URL that starts with http:// or https://") from None
