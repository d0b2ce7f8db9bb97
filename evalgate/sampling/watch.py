"""What only shows across trials: the money spent, the agent's model, and the tools that it really has."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from evalgate.common.errors import RunError
from evalgate.record.run import Notice
from evalgate.record.trial import Trial, reaches
from evalgate.suite.cases import Case


@dataclass
class Watch:
    max_cost_usd: float | None
    pays_agent: bool  # recorded replies cost nothing now
    spent: float = 0.0
    models: set[str] = field(default_factory=set)
    tools: set[str] = field(default_factory=set)

    def see(self, trial: Trial) -> None:
        replies = [turn.reply for turn in trial.turns]
        self.models.update(reply.model for reply in replies if reply.model)
        self.tools.update(call.name for reply in replies for call in reply.tool_calls or ())
        if self.max_cost_usd is None:
            return
        for reply in replies if self.pays_agent else ():
            self._pay(reply.cost_usd, "the agent's cost; have it return `cost_usd`, or `usage` and a priced `model`")
        for ruling in trial.rulings:
            if not ruling.error or ruling.cost_usd:
                self._pay(ruling.cost_usd, "the judge's cost; give its model a price under `prices`")

    def _pay(self, cost: float | None, needed: str) -> None:
        assert self.max_cost_usd is not None
        if cost is None:
            raise RunError(f"`max_cost_usd` cannot be enforced without {needed}")
        self.spent += cost
        if not reaches(self.max_cost_usd, self.spent):
            advice = "raise it, or run fewer cases"
            raise RunError(f"the run has cost ${self.spent:.4g}, over `max_cost_usd: {self.max_cost_usd:g}`; {advice}")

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
