"""What happened in production: a transcript, a few unlike runs from a log, or a pull request."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from evalgate.agents.base import parse_json
from evalgate.checks.grounding.claims import find_words, is_content, stem
from evalgate.common.errors import CallError, Location, UsageError
from evalgate.common.files import MAX_FILE_BYTES, display, read_text
from evalgate.common.masking import Masker
from evalgate.common.text import count, listing, quote, shorten
from evalgate.github.client import GitHub, GitHubError, token_in
from evalgate.record.reply import Json, Message, Reply
from evalgate.record.turns import split_messages
from evalgate.transcripts.reading import read_data


@dataclass(frozen=True)
class Incident:
    prompts: list[Message]  # one for each turn
    reply: Reply | None  # None if no agent has met this input yet
    unanswered: str = ""  # the user's last words, if the transcript ends on them
    files: dict[str, str] = field(default_factory=dict)  # the agent's workspace


def read_incident(path: Path, prompt: str | None, masker: Masker) -> Incident:
    """`prompt` stands in for the transcript's user messages. A blank reply is fine: it may be the incident."""
    try:
        return incident_of(read_json(path, masker), prompt, masker)
    except CallError as error:
        raise UsageError(str(error), Location(display(path))) from None


def read_json(path: Path, masker: Masker) -> Json:
    try:
        return parse_json(read_text(path))
    except CallError as error:
        raise UsageError(_told(error, masker), Location(display(path))) from None


def incident_of(run: Json, prompt: str | None, masker: Masker) -> Incident:
    try:
        reply = masker.data(_one_run(run))
    except CallError as error:
        raise CallError(_told(error, masker)) from None
    if prompt is not None:
        return Incident([Message("user", masker.text(prompt))], reply)
    turns = _user_turns(reply)
    if not turns:
        raise CallError("found no user message; for a single transcript, give the user's words with --prompt")
    last_activity = max(
        [at for at, message in enumerate(reply.messages) if message.role == "assistant"]
        + [call.after for call in reply.tool_calls or ()],
        default=0,
    )
    unanswered = turns.pop(max(turns)).text if len(turns) > 1 and max(turns) >= last_activity else ""
    return Incident(list(turns.values()), reply, unanswered)


def _told(error: CallError, masker: Masker) -> str:
    return shorten(masker.text(str(error)), 400)


def _one_run(value: Json) -> Reply:
    match value:
        case str():
            return Reply(value)
        case [{"messages": _}, _, *_]:
            advice = "save the one that went wrong in a file of its own, or choose some with --sample N"
            raise CallError(f"expected one run, got {len(value):,}; {advice}")
    return read_data(value)


def _user_turns(reply: Reply) -> dict[int, Message]:
    """By position. Messages in a row are one prompt, except those that a framework put between tool calls."""
    calls_before = {call.after for call in reply.tool_calls or ()}
    turns = {}
    for span in split_messages(reply.messages):
        if asked := [at for at in span if reply.messages[at].role == "user"]:
            turns[asked[0]] = _joined([reply.messages[at] for at in asked if at == asked[0] or at not in calls_before])
    return turns


def _joined(parts: list[Message]) -> Message:
    text = "\n\n".join(part.text for part in parts if part.text.strip())
    attachments = tuple(attachment for part in parts for attachment in part.attachments)
    return Message("user", text or "(see the attachment)", attachments)


_ID = re.compile(r"\b[A-Za-z_]*+\d\w*+", re.ASCII)
_FARTHEST = 3.0  # more than any distance between two runs


class Choice(NamedTuple):
    number: int  # of the run in the log, from 1
    incident: Incident
    alike: int  # how many runs, itself among them, are closer to it than to any other choice


@dataclass
class IncidentLog:
    runs: dict[int, Incident]
    unreadable: dict[int, str]  # why, by the run's number

    @classmethod
    def read(cls, path: Path, masker: Masker) -> Self:
        log, where = cls({}, {}), Location(display(path))
        for number, run in enumerate(_runs(read_json(path, masker), where), start=1):
            try:
                log.runs[number] = incident_of(run, None, masker)
            except CallError as error:
                log.unreadable[number] = str(error)
        if not log.runs:
            raise UsageError(f"none of its runs can be read; in the first, {log.unreadable[1]}", where)
        return log

    def choose(self, size: int, is_covered: Callable[[Incident], bool]) -> list[Choice]:
        """Pick the most typical run, and then, of those with the commonest missing tool, the least like any chosen."""
        traits = {number: _Traits.of(run) for number, run in self.runs.items()}
        covered = {traits[number] for number, run in self.runs.items() if is_covered(run)}
        left = {number: each for number, each in traits.items() if each not in covered}
        distances = {number: min(map(each.distance, covered), default=_FARTHEST) for number, each in left.items()}
        lacking = Counter(tool for each in left.values() for tool in each.tools)
        for tool in {tool for each in covered for tool in each.tools}:
            del lacking[tool]

        def novelty(number: int) -> tuple[int, float]:
            return max(lacking[tool] for tool in left[number].tools), distances[number]

        closest: dict[int, int] = {}
        chosen: list[int] = []
        while len(chosen) < size and any(distances.values()):
            pick = max(left, key=novelty) if chosen or covered else _most_typical(left)
            chosen.append(pick)
            for tool in left[pick].tools:
                del lacking[tool]
            for number, each in left.items():
                if (distance := each.distance(left[pick])) < distances[number]:
                    distances[number], closest[number] = distance, pick
        alike = Counter(closest.values())
        return [Choice(number, self.runs[number], alike[number]) for number in chosen]

    def faults(self) -> str:
        numbers = list(map(str, self.unreadable))
        first = next(iter(self.unreadable.values()))
        return f"{count(len(numbers), 'run')} could not be read (number {listing(numbers)}); in the first, {first}"


class _Traits(NamedTuple):
    tools: frozenset[str]  # each with how it ended; calling none counts as one
    words: frozenset[str]  # the user's, without ids and numbers

    @classmethod
    def of(cls, run: Incident) -> "_Traits":
        calls = (run.reply.tool_calls if run.reply else None) or ()
        text = _ID.sub(" ", "\n".join(prompt.text for prompt in run.prompts))
        words = frozenset(stem(word) for word in find_words(text) if is_content(word))
        return cls(frozenset(f"{call.name} {call.status}" for call in calls) or frozenset({""}), words)

    def distance(self, other: "_Traits") -> float:
        return _unshared(self.tools, other.tools) + _unshared(self.words, other.words)


def _unshared(one: frozenset[str], other: frozenset[str]) -> float:
    shared = len(one & other)
    return 1 - shared / (len(one) + len(other) - shared) if one or other else 0


def _most_typical(traits: dict[int, _Traits]) -> int:
    """Of the runs that called the commonest set of tools, the one whose words are the commonest."""
    [(tools, _)] = Counter(each.tools for each in traits.values()).most_common(1)
    group = {number: each.words for number, each in traits.items() if each.tools == tools}
    uses = Counter(word for words in group.values() for word in words)
    return max(group, key=lambda number: sum(map(uses.__getitem__, group[number])) / (len(group[number]) + 1))


def _runs(log: Json, where: Location) -> Sequence[Json]:
    """A log is a list of runs, by itself or under one key."""
    if isinstance(log, dict) and len(lists := [each for each in log.values() if isinstance(each, list)]) == 1:
        log = log if any(map(_is_message, lists[0])) else lists[0]
    if isinstance(log, list) and log and not any(map(_is_message, log)):
        return log
    if isinstance(log, dict):
        return [log]
    advice = "give one run on each line, or leave out --sample for a single transcript"
    raise UsageError(f"expected a log of several runs; {advice}", where)


def _is_message(item: Json) -> bool:
    return isinstance(item, dict) and "role" in item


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
