"""What only shows across trials: the agent's models, and the tools that it really has."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from evalgate.record.run import Notice
from evalgate.record.trial import Trial
from evalgate.suite.cases import Case


@dataclass
class Sightings:
    models: set[str] = field(default_factory=set)
    tools: set[str] = field(default_factory=set)

    def add(self, trial: Trial) -> None:
        for reply in (turn.reply for turn in trial.turns):
            self.models.update(filter(None, [reply.model, *reply.usage_by_model]))
            self.tools.update(call.name for call in reply.tool_calls or ())

    def likely_typos(self, cases: Iterable[Case]) -> Iterator[Notice]:
        """A misspelt tool is neither forbidden nor shown to the judge."""
        seen = set(self.tools)
        for check in (
            check
            for case in cases
            for _, check in case.checks()
            if self.tools and (check.forbids or check.modifiers.evidence)
        ):
            for name in check.tools():
                called = () if name in seen else (tool for tool in sorted(self.tools) if _one_typo_apart(name, tool))
                seen.add(name)
                if tool := next(iter(called), None):
                    message = f"`{check.key}` names `{name}`, which the agent never called; did you mean `{tool}`?"
                    yield Notice(message=message, level="warning", file=check.where.file, line=check.where.line)


def _one_typo_apart(one: str, other: str) -> bool:
    """Letter case aside, one character is added, dropped, changed, or swapped with its neighbour."""
    one, other = one.lower(), other.lower()
    same = next(
        (index for index, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]),
        min(len(one), len(other)),
    )
    one, other = one[same:], other[same:]
    swapped = one[:2] == other[1::-1] and one[2:] == other[2:]
    return swapped or one[1:] in (other, other[1:]) or one == other[1:]
