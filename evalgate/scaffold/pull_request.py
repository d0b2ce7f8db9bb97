"""A pull request as the input of an agent that reviews or triages them."""

import json
import re
from collections.abc import Mapping

from evalgate.common.errors import UsageError
from evalgate.common.files import MAX_FILE_BYTES
from evalgate.common.masking import Masker
from evalgate.common.text import quote
from evalgate.github.client import GitHub, token_in
from evalgate.github.transport import GitHubError
from evalgate.record.reply import Message
from evalgate.scaffold.incident import Incident

EVENT_FILE, DIFF_FILE = "event.json", "pull_request.diff"
_PROMPT = f"Review this pull request. Its event is in {EVENT_FILE}, and its changes are in {DIFF_FILE}."
_REFERENCE = re.compile(
    r"(?:https?://[^/]+/)?([\w-]+/(?!\.\.?[#/])[\w.-]+)(?:#|/pull/)(\d{1,10})(?:[/?#].*)?", re.ASCII
)


def parse_reference(reference: str) -> tuple[str, int]:
    if match := _REFERENCE.fullmatch(reference.strip()):
        return match[1], int(match[2])
    raise UsageError(f"expected a pull request as OWNER/REPO#N or as its URL, got {quote(reference, 80)}")


def fetch_pull_request(
    repository: str, number: int, prompt: str | None, environ: Mapping[str, str], masker: Masker
) -> Incident:
    """GitHub keeps no events, so this one is rebuilt from the pull request as it stands."""
    github, path = GitHub.at(environ, repository, token_in(environ)), f"/repos/{repository}/pulls/{number}"
    try:
        pull = github.get(path)
        diff = github.request("GET", path, lambda response: response.content, accept="application/vnd.github.diff")
    except GitHubError as error:
        if error.status not in (401, 404):
            raise
        advice = "check the name, and that GITHUB_TOKEN or GH_TOKEN holds a token that can read it"
        raise UsageError(f"cannot read {repository}#{number}: {error}; {advice}") from None
    if not isinstance(pull, dict) or not isinstance(pull.get("base"), dict):
        raise GitHubError(f"GET {path} gave a reply that is no pull request")
    if len(diff) > MAX_FILE_BYTES:
        raise UsageError(f"the diff of {repository}#{number} is over the limit of 64 MiB for one file")
    for side in ("base", "head"):  # a short-lived credential, which a private repository's reply may hold
        ((pull.get(side) or {}).get("repo") or {}).pop("temp_clone_token", None)
    event = {
        "action": "opened",
        "number": number,
        "pull_request": pull,
        "repository": pull["base"].get("repo"),
        "sender": pull.get("user"),
    }
    files = {
        EVENT_FILE: json.dumps(masker.data(event), indent=2, ensure_ascii=False) + "\n",
        DIFF_FILE: masker.text(diff.decode(errors="replace")),
    }
    return Incident([Message("user", masker.text(prompt or _PROMPT))], None, files=files)
