"""`evalgate draft`, from a run's trials to the edited files."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.checks.calls import names_tool
from evalgate.common.files import display
from evalgate.common.text import count, listing, shorten
from evalgate.pipeline.execution import run_interruptibly
from evalgate.record.folder import StoredRun
from evalgate.record.reply import Json
from evalgate.record.run import Fingerprint
from evalgate.record.trial import Trial
from evalgate.reports.console import counting
from evalgate.scaffold.add import personal_data_in
from evalgate.scaffold.conduct import Conduct, given_by
from evalgate.scaffold.drafting import Drafted, draft_checks, free_services, objection
from evalgate.scaffold.editing import add_checks, add_writes
from evalgate.scaffold.layout import as_flow
from evalgate.scaffold.proposals import by_outcome
from evalgate.scaffold.review import Review
from evalgate.scaffold.writes import as_patterns, guess_writes, known_tools
from evalgate.scoring.services import Services
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.rules import has_expect
from evalgate.traffic.volatile import Volatile
from evalgate.transcripts import mark_tool_errors

_Outcomes = list[tuple[list[Conduct], Drafted]]  # the trials that agree about their writes, and what held in them


@dataclass
class Drafter:
    config: Config
    stored: StoredRun
    review: Review
    environ: Mapping[str, str]
    added: list[str] = field(default_factory=list)  # the cases that got checks
    broken: list[str] = field(default_factory=list)  # those with no whole trial

    def draft(self, cases: Sequence[Case]) -> None:
        writes = self._settle_writes()
        found = run_interruptibly(self._find_outcomes(cases, writes))  # first, so that Ctrl-C reaches the questions
        accepted: dict[str, dict[str, Drafted]] = defaultdict(dict)
        rows: dict[tuple[str, int], list[Drafted]] = defaultdict(list)
        try:
            for case, (outcomes, left_out) in zip(cases, found, strict=True):
                drafted = self._review(case, outcomes, left_out)
                if case.where.file != case.places.file:
                    rows[case.places.of()[:2]].append(drafted or Drafted())
                elif drafted and (not drafted.has_checks or self.review.accepts()):
                    accepted[case.where.file][case.name] = drafted
        finally:  # the answers given so far stand
            for file, drafts in accepted.items():
                self._write(Path(file), drafts)
        for (file, line), of_rows in rows.items():
            self._advise(f"{file}:{line}", of_rows)

    def _settle_writes(self) -> list[str]:
        tools, writes = known_tools(self.config, self.stored), self.config.writes
        guessed, offered = guess_writes(tools, tools), self.stored.run.traffic and self.stored.run.traffic.offered
        if writes is not None:
            if unlisted := [tool for tool in guessed if not any(names_tool(name, tool) for name in writes)]:
                self.review.note(f"`writes` lacks {listing(unlisted)}; add any that changes something.")
            if offered is not None and not self.config.tools:
                # A guardrail on a tool that no request offers would make every run an error.
                return [name for name in writes if any(names_tool(name, tool) for tool in tools)]
            return writes
        writes = self.review.writes(as_patterns(guessed, tools), tools) if tools else []
        if writes and add_writes(self.config, writes):
            self.review.console.print(f"  Wrote `writes` to {display(self.config.path)}.")
        elif writes:
            self.review.note(f"Add `writes: {as_flow(writes)}` to {display(self.config.path)} yourself.")
        if tools and offered is None and not self.config.tools:
            self.review.note("Only the tools that were called are known. Add any other that changes something.")
        return writes

    async def _find_outcomes(self, cases: Sequence[Case], writes: list[str]) -> list[tuple[_Outcomes, list[str]]]:
        """For each case, its outcomes and why any trial was left out."""
        inputs = {each.name: Fingerprint.parse(each.fingerprint).input for each in self.stored.run.cases}
        found, volatile = [], Volatile(self.config.volatile)
        async with free_services(self.config, self.environ) as services:
            with counting(f"drafting {count(len(cases), 'case')}", len(cases)) as on_done:
                for case in cases:
                    is_current = inputs.get(case.name) == case.fingerprint()
                    trials = services.masker.data(self.stored.folder.trials_of(case.name)) if is_current else []
                    good, left_out = [], [] if trials else ["The run has no trial of this case with today's input."]
                    for trial in trials:
                        if why := await self._flaw(case, trial, services):
                            left_out.append(f"Trial {trial.trial} is left out: {shorten(' '.join(why.split()), 300)}")
                        else:
                            good.append(Conduct(trial.turns, writes, volatile, given_by(case)))
                    if all(trial.error or trial.unfinished for trial in trials):
                        self.broken.append(case.name)
                    outcomes = [(each, await draft_checks(case, each, services)) for each in by_outcome(good)]
                    found.append((outcomes, left_out))
                    on_done()
        return found

    async def _flaw(self, case: Case, trial: Trial, services: Services) -> str | None:
        if trial.error or trial.unfinished or not trial.turns:
            return (trial.error or "it did not finish").strip().splitlines()[-1]
        if missed := next((each for each in trial.checks if each.is_implicit and each.missed), None):
            return f"missed `{missed.title}`: {missed.message}"
        for turn in trial.turns:
            mark_tool_errors(turn.reply, self.config.agent.tool_error)
        return await objection(case, trial.turns, services)

    def _review(self, case: Case, outcomes: _Outcomes, left_out: list[str]) -> Drafted | None:
        review, groups = self.review, [trials for trials, _ in outcomes]
        review.heading(case.name, count(sum(map(len, groups)), "trial") if groups else "")
        for why in left_out:
            review.note(why)
        if not groups or not (trials := groups[0] if len(groups) == 1 else review.choose(groups)):
            return None
        drafted = next(each for group, each in outcomes if group is trials)
        review.show(trials, drafted)
        if not all(trial.reports_calls for trial in trials):
            review.note("The agent's tool calls are not all known. Have it return `tool_calls`, or turn `traffic` on.")
        if not drafted.has_checks:
            review.console.print("  Nothing to add." if has_expect(case) else "  Nothing could be drafted.")
        return drafted

    def _write(self, file: Path, drafts: dict[str, Drafted]) -> None:
        left = add_checks(self.config, file, drafts)
        for name in (name for name in left if drafts[name].has_checks):
            self.review.heading(name, "not edited")
            self.review.note("It shares its `expect` through an anchor, or has changed meanwhile. Add these yourself:")
            self.review.checks(drafts[name].checks, drafts[name].by_turn)
        if added := [name for name, each in drafts.items() if each.has_checks and name not in left]:
            self.added += added
            self.review.console.print(f"\nAdded checks to {count(len(added), 'case')} in {display(file)}.")
        if kinds := personal_data_in(str([drafts[name].checks for name in added])):
            self.review.note(f"They have what looks like personal data: {', '.join(kinds)}.")

    def _advise(self, template: str, rows: Sequence[Drafted]) -> None:
        self.review.heading(template, "its cases come from a dataset, so it is not edited")
        common = [check for check in rows[0].checks if all(check in row.checks for row in rows)]
        by_turn = {at: each for at, each in rows[0].by_turn.items() if all(row.by_turn.get(at) == each for row in rows)}
        if common or by_turn:
            self.review.console.print(f"  These held in {count(len(rows), 'row')}. Add them to its `expect`:")
            self.review.checks(_escaped(common), by_turn)
        if any(check not in common for row in rows for check in row.checks):
            self.review.console.print('  Give what differs by row a column, and check it as in `contains: "${fact}"`.')


def _escaped(value: Json) -> Json:
    """Where a dataset fills a case, `$${name}` is the text `${name}`."""
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_escaped, value))
    return re.sub(r"\$(?=\{[^{}\n]+\})", "$$", value) if isinstance(value, str) else value
