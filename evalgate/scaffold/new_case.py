"""An incident as the YAML of a case. What the agent did appears in comments only, unless the run was good."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import indent

import yaml

from evalgate.checks import CHECKS
from evalgate.checks.base import JudgedCheck
from evalgate.common.text import printable, quote
from evalgate.record.reply import Json, Reply, ToolCall
from evalgate.scaffold.drafting import IDLE_NOTE, Drafted
from evalgate.scaffold.incident import Incident
from evalgate.scaffold.layout import as_block

_EXCERPT = 200
_MAX_SUGGESTED_CALLS = 10
_SPARE_TURNS = 4  # an agent may ask its questions one by one
_GOAL = (
    "You once said the following to this assistant. Pursue the same aims with the same facts, "
    "and give each fact when it is asked for."
)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Lines stay lines where a block can hold them exactly; all else but simple words is quoted."""
        fits_a_block = "\n" in text and printable(text).strip() == text
        style = "|" if fits_a_block else None if re.fullmatch(r"[\w./-]+", text) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(data: Json) -> str:
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=sys.maxsize)


def slug(text: str) -> str:
    """The first few words, fit for the name of a case or a file."""
    return "_".join(re.findall(r"[^\W_]+", text.lower().replace("'", ""))[:6])[:50] or "incident"


@dataclass(frozen=True)
class NewCase:
    name: str
    incident: Incident
    checks: Sequence[str]  # each is the YAML of a mapping under `expect`
    as_user: bool = False
    drafted: Drafted | None = None  # from a run that is known to be good

    def to_yaml(self, attachments: Sequence[list[str]], folder: str | None) -> str:
        """Given the paths of each prompt's attachments, and that of the workspace's files."""
        runs: list[Json] = []
        for prompt, paths in zip(self.incident.prompts, attachments, strict=True):
            run = {"prompt": prompt.text, "attachments": paths, "folder": folder}
            runs.append({"run": {key: value for key, value in run.items() if value or key == "prompt"}})
        keys = {"user": played_user(self.incident)} if self.as_user else runs[0] if len(runs) == 1 else {"turns": runs}
        drafted = list(map(as_block, self.drafted.checks)) if self.drafted else []
        if self.drafted and "${" in to_yaml([keys, drafted]):
            keys = {"dataset": False, **keys}
        given = [*self.checks, *drafted]
        checks = map(_reading_every_reply, given) if self.as_user else given
        lines = [to_yaml([{"name": self.name, **keys}]), "  expect:\n" if given else "  # expect:\n"]
        lines += [f"    - {indent(check, ' ' * 6).strip()}\n" for check in checks]
        comments = [IDLE_NOTE] * self.drafted.passes_idle if self.drafted else _comments(self.incident)
        lines += [f"    # {printable(line)}\n" for line in comments]
        return "".join(lines)


def played_user(incident: Incident) -> Json:
    """A `user` whose goal quotes what the real user said.

    No model writes it, and it holds none of the agent's words.
    """
    said = [prompt.text for prompt in incident.prompts]
    items = [f"- {' '.join(text.split())}" for text in (*said, incident.unanswered) if text]
    return {"goal": "\n".join([_GOAL, *items]), "opening": said[0], "max_turns": len(items) + _SPARE_TURNS}


def _reading_every_reply(check: str) -> str:
    """A played user may go on past the answer, so text checks get a `scope`. All else stays as it was typed."""
    try:
        root = yaml.compose(check, yaml.SafeLoader)
    except yaml.YAMLError:
        return check  # the loader will say what is wrong
    for mapping in reversed(list(_lacking_a_scope(root))):
        start = mapping.value[0][0].start_mark
        separator = ", " if mapping.flow_style else "\n" + " " * start.column
        check = f"{check[: start.index]}scope: conversation{separator}{check[start.index :]}"
    return check


def _lacking_a_scope(mapping: yaml.Node | None) -> Iterator[yaml.MappingNode]:
    """The mappings with a text check and no `scope`, in order. The judge needs none to see a whole conversation."""
    if not isinstance(mapping, yaml.MappingNode):
        return
    keys = {str(key.value): value for key, value in mapping.value}
    kinds = (CHECKS[key] for key in keys if key in CHECKS and not issubclass(CHECKS[key], JudgedCheck))
    if "scope" not in keys and any("scope" in kind.special_modifiers for kind in kinds):
        yield mapping
    for alternative in keys["any_of"].value if "any_of" in keys else ():
        yield from _lacking_a_scope(alternative)


def _comments(incident: Incident) -> Iterator[str]:
    if incident.reply is None:
        return
    yield f"The agent said: {quote(incident.reply.output, _EXCERPT)}"
    if incident.reply.fault:
        yield f"That would be an error in a run: {quote(incident.reply.fault, _EXCERPT)}"
    if incident.unanswered:
        yield f"The user then said, with no answer: {quote(incident.unanswered, _EXCERPT)}"
    if suggestions := list(_suggestions(incident.reply)):
        yield "Suggested by what it did, which may be the mistake. Uncomment only what should hold:"
        yield from (f"- {suggestion}" for suggestion in suggestions)


def _suggestions(reply: Reply) -> Iterator[str]:
    calls = (reply.tool_calls or [])[-_MAX_SUGGESTED_CALLS:]
    yield from dict.fromkeys(f"tools_used: [{_entry(call)}]" for call in calls)
    yield from dict.fromkeys(f"tools_not_used: [{quote(call.name)}]" for call in calls)
    if reply.tool_calls == [] and not reply.fault:
        yield "no_tools: true"
    if calls or reply.context:
        yield "grounded: true"


def _entry(call: ToolCall) -> str:
    args = quote(call.args) if call.args and isinstance(call.args, dict) else ""
    shown_args = f", args: {args}" if 0 < len(args) <= _EXCERPT else ""
    return f"{{name: {quote(call.name)}{shown_args}{'' if call.status == 'ok' else ', status: any'}}}"
