"""Shows what the agent did, since it may be wrong, and asks the person what to keep."""

from collections.abc import Mapping, Sequence
from textwrap import indent

import click

from evalgate.checks.calls import could_name_a_tool, names_tool, show_call
from evalgate.common.text import count, listing, shorten, suggest
from evalgate.reports.console import Console
from evalgate.reports.conversation import lay_out
from evalgate.scaffold.conduct import Conduct
from evalgate.scaffold.drafting import IDLE_NOTE, Drafted
from evalgate.scaffold.layout import as_item
from evalgate.scaffold.proposals import Expect

_LINE, _STEPS = 200, 24
_LABELS = {"user": "user", "agent": "agent", "tool": "calls", "context": "reads"}


class Review:
    def __init__(self, *, asks: bool) -> None:
        self._asks, self.console = asks, Console()

    def heading(self, name: str, detail: str = "") -> None:
        self.console.print()
        self.console.print((name, "bold"), (f"  {detail}" if detail else "", "dim"))

    def note(self, text: str) -> None:
        self.console.print((indent(text, "  "), "warning"))

    def checks(self, checks: Sequence[Expect], by_turn: Mapping[int, Expect]) -> None:
        lines = [*map(as_item, checks), *(f"in turn {turn}: {as_item(check)}" for turn, check in by_turn.items())]
        self.console.print((indent("\n".join(lines), "    "), "pass"))

    def writes(self, guessed: list[str], tools: Mapping[str, str]) -> list[str]:
        others = [tool for tool in tools if not any(names_tool(name, tool) for name in guessed)]
        self.heading("Tools that change something", "guessed from names and descriptions")
        self.console.print(f"  writes: {', '.join(guessed) or 'none'}")
        self.console.print(f"  others: {listing(others, 40) or 'none'}")
        while self._asks and not click.confirm("  Is that right?", default=True):
            typed = click.prompt("  The tools that change something", default="", show_default=False)
            names = typed.replace(",", " ").split()
            if not (odd := [each for each in names if not _names_one(each, tools)]):
                return list(names)
            self.note(f"`{odd[0]}` names none of these tools; {suggest(odd[0], tools)}")
        return guessed

    def choose(self, groups: Sequence[list[Conduct]]) -> list[Conduct] | None:
        """The trials that were right, if the person says so."""
        self._steps(groups[0][0], only="user")
        self.note("The trials disagree about what to change:")
        for number, group in enumerate(groups, start=1):
            calls = "; ".join(map(show_call, group[0].writes)) or "no write"
            self.console.print(f"  {number}. {calls}", (f"  in {count(len(group), 'trial')}", "dim"))
            self.console.quote(_one_line(group[0].answers[-1]), 5)
        if not self._asks:
            self.note("Nothing is drafted. Leave out --yes to choose the right one.")
            return None
        choice = click.prompt("  Which is right? 0 for none", type=click.IntRange(0, len(groups)), default=0)
        return groups[choice - 1] if choice else None

    def show(self, trials: Sequence[Conduct], drafted: Drafted) -> None:
        self._steps(trials[0])
        if drafted.has_checks:
            self.console.print("  drafted:")
            self.checks(drafted.checks, drafted.by_turn)
        if drafted.withheld:
            self.note("These hold too, but would weaken the case beside its own checks. Work them into those:")
            self.checks(drafted.withheld, {})
        if names := ", ".join(f"`{name}`" for name in drafted.unchecked):
            self.note(
                f"Left unchecked, as prose, volatile, secret, no valid pattern or different between trials: {names}."
            )
        if names := ", ".join(f"`{name}`" for name in drafted.unasked):
            self.note(
                f"Left unchecked, though the trials agree: {names}. Add them to the case's own `tools_used`, "
                "since a second entry for a call lets one more past `no_extra_calls`."
            )
        if drafted.passes_idle:
            self.note(IDLE_NOTE)

    def accepts(self) -> bool:
        return not self._asks or click.confirm("  Did the agent do right? Yes adds these checks", default=True)

    def _steps(self, trial: Conduct, only: str | None = None) -> None:
        steps = [step for turn in lay_out(trial.turns) for step in turn.steps if only in (None, step.kind)]
        skipped = 0
        for at, step in enumerate(steps):
            if _STEPS // 2 <= at < len(steps) - _STEPS // 2 and not (step.tool and trial.is_write(step.tool)):
                skipped += 1
                continue
            if skipped:
                self.console.print((f"  … {count(skipped, 'step')}, which `evalgate show` has", "dim"))
            skipped = 0
            self.console.print((f"  {_LABELS[step.kind]:<6}", "dim"), _one_line(step.line))


def _names_one(name: str, tools: Mapping[str, str]) -> bool:
    return could_name_a_tool(name) and any(names_tool(name, tool) for tool in tools)


def _one_line(text: str) -> str:
    return shorten(" ".join(text.split()), _LINE)
