"""The proposed checks that a case lacks, each proved on every trial."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from evalgate.checks.base import Check
from evalgate.checks.calls import Wanted, as_entry, names_tool
from evalgate.checks.folding import occurs
from evalgate.checks.pairing import Pairing
from evalgate.checks.subset import is_condition
from evalgate.checks.text import Contains, Equals
from evalgate.checks.tools import NoExtraCalls, NoTools, ToolsNotUsed, ToolsUsed
from evalgate.common.errors import MissingEvidence
from evalgate.common.shapes import listed
from evalgate.record.reply import Json, ToolCall, Turn
from evalgate.scaffold.conduct import Conduct, Path, name_argument
from evalgate.scaffold.layout import as_block
from evalgate.scaffold.proposals import Expect, agreed_writes, args_of, not_yet, propose, turns_before
from evalgate.scaffold.trying import all_pass, passes, weakens, with_added
from evalgate.scoring.idle import idle
from evalgate.scoring.scorecard import score
from evalgate.scoring.services import Services, start_services
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.rules import has_expect, tool_problems

IDLE_NOTE = "An agent that does nothing would pass this case. Add a check of what it must say."


@dataclass
class Drafted:
    checks: list[Expect] = field(default_factory=list)
    passes_idle: bool = False
    by_turn: dict[int, Expect] = field(default_factory=dict)  # for the `expect` of a turn, counted from 1
    unchecked: list[str] = field(default_factory=list)  # arguments of writes, which may differ in an equally good trial
    unasked: list[str] = field(default_factory=list)  # those that agree, but whose write got no entry for them
    withheld: list[Expect] = field(default_factory=list)  # they hold, but adding them would weaken the case

    @property
    def has_checks(self) -> bool:
        return bool(self.checks or self.by_turn)


@asynccontextmanager
async def free_services(config: Config, environ: Mapping[str, str]) -> AsyncIterator[Services]:
    """For the checks that need no model, and none of the project's code."""
    async with (
        config.workers(environ) as workers,
        start_services(config, [], environ, workers, config.masker(environ)) as services,
    ):
        yield services


def _free(case: Case) -> Case:
    return case.with_checks([each for each in case.checks if not (each[1].needs or each[1].implicit)])


async def objection(case: Case, turns: Sequence[Turn], services: Services) -> str | None:
    """Why the case's own checks say that this trial is no model for others."""
    free = _free(case)
    if not has_expect(case):  # a suite-wide `no_extra_calls` misses every write until its entry is drafted
        free = free.with_checks([each for each in free.checks if not isinstance(each[1], NoExtraCalls)])
    scores = await score(free, turns, services)
    missed = (each for each in scores.checks if each.effect not in ("pass", "skipped") and not each.is_min_score)
    return scores.error or next((f"missed `{each.title}`: {each.message}" for each in missed), None)


async def draft_checks(case: Case, trials: Sequence[Conduct], services: Services) -> Drafted:
    """`trials` agree about their writes."""
    proposal, drafted, turns = propose(trials), Drafted(), [trial.turns for trial in trials]
    has_unasked = any(check.needs and not (check.forbids or check.modifiers.soft) for _, check in case.checks)
    so_far = _free(case)
    # A guardrail on extra calls can hold only once the writes have their entries.
    proving = so_far.with_checks([each for each in so_far.checks if not isinstance(each[1], NoExtraCalls)])

    async def passes_idle() -> bool:
        return not has_unasked and await passes(proving, idle(turns[0]), services)

    def may_add(check: Expect, turn: int | None = None) -> bool:
        """A case with no `expect` cannot pass a suite-wide `no_extra_calls` until its writes have entries."""
        is_weaker = has_expect(case) and weakens(case, as_block(check), services, turn)
        drafted.withheld += [check] * is_weaker
        return not is_weaker

    for proposed in proposal.checks:
        if proposed is proposal.sign_of_work and not await passes_idle():
            continue
        for check in _lacking(proposed, case, trials[0]):
            tried = with_added(proving, as_block(check), services)
            if tried and not any(tool_problems(services.config, tried)) and await all_pass(tried, turns, services):
                if may_add(check):
                    drafted.checks.append(check)
                    proving = tried
                break
    drafted.passes_idle = await passes_idle()
    for turn in range(1, len(case.turns or ())):
        if (entries := await _too_early(proving, turn, trials, services)) and may_add(
            {"tools_not_used": entries}, turn
        ):
            drafted.by_turn[turn] = {"tools_not_used": entries}
    drafted.unchecked, drafted.unasked = _unchecked(proving, trials)
    return drafted


async def _too_early(case: Case, turn: int, trials: Sequence[Conduct], services: Services) -> list[Json]:
    """What to forbid in a turn before a write, since the case's own `expect` does not care when it is made."""
    entries = []
    for call in (call for call in trials[0].writes if turn <= turns_before(call, trials)):
        for entry in not_yet(call, turn, trials):
            tried = with_added(case, as_block({"tools_not_used": [entry]}), services, turn)
            if tried and await all_pass(tried, (trial.turns for trial in trials), services):
                *own, new = (check for its_turn, check in tried.checks if its_turn == turn and not check.modifiers.soft)
                if not any(
                    isinstance(each, NoTools) or (type(each) is type(new) and each.implies(new)) for each in own
                ):
                    entries.append(entry)
                    case = tried
                break
    return entries


def _forbids(checks: Sequence[Check], tool: str, times: int) -> bool:
    entries = (each for check in checks if isinstance(check, ToolsNotUsed) for each in check.value)
    return any(isinstance(check, NoTools) for check in checks) or any(
        names_tool(each.name, tool) and not each.args and each.status == "any" and each.calls_needed <= times
        for each in entries
    )


def _unchecked(case: Case, trials: Sequence[Conduct]) -> tuple[list[str], list[str]]:
    """The arguments that no entry asks for: those that cannot be drafted, and those that could be."""
    entries = [each for part in case.parts() if isinstance(part, ToolsUsed) for each in part.value]
    agreed = [Wanted.model_validate(as_entry(each)) for each in agreed_writes(trials) or () if args_of(each)]

    def is_asked(call: ToolCall, path: Path, among: Sequence[Wanted]) -> bool:
        return any(each.args and each.fitting([call]) and _reaches(each.args, path) for each in among)

    left: dict[bool, dict[str, None]] = {False: {}, True: {}}
    for trial in trials:
        for call in (call for call in trial.writes if call.args):
            paths = trial.arguments(call) or [()]  # arguments that did not parse
            for path in (path for path in paths if not is_asked(call, path, entries)):
                left[is_asked(call, path, agreed)][name_argument(call, path)] = None
    return list(left[False]), list(left[True])


def _reaches(pattern: Json, path: Path) -> bool:
    if not path or is_condition(pattern):
        return bool(pattern != {"$exists": True})
    try:
        return _reaches(pattern[path[0]], path[1:])
    except (LookupError, TypeError):
        return False


def _lacking(check: Expect, case: Case, trial: Conduct) -> Iterator[Expect]:
    """The part of a check that the case does not have, if any, and then a plainer form to fall back on."""
    (key, value), *_ = check.items()
    own = [each for _, each in case.checks if not each.modifiers.soft]
    if key == "tools_used" and isinstance(value, list):
        if entries := _unclaimed(value, case, trial):
            yield {key: entries}
            yield {key: [entry["name"] if isinstance(entry, dict) else entry for entry in entries]}
    elif key == "no_extra_calls":
        if names := [name for name in value if not any(_guards(each, name) for each in own)]:
            yield {key: names}
    elif key == "tools_not_used":
        if entries := [each for each in value if not _forbids(own, each["name"], each["times"])]:
            yield {key: entries}
    elif key == "contains":
        known = [text for each in own if type(each) in (Contains, Equals) for text in listed(each.value)]
        if texts := [text for text in listed(value) if not any(_is_in(text, each) for each in known)]:
            yield {**check, key: texts[0] if len(texts) == 1 else texts}
    elif key == "tools_used" or all(each.key != key for each in own):
        yield check


def _is_in(text: str, other: str) -> bool:
    return occurs(text, other, exact=False, forbidden=False)


def _guards(check: Check, tool: str) -> bool:
    return isinstance(check, NoTools) or (isinstance(check, NoExtraCalls) and check.watches(tool))


def _unclaimed(entries: list[Json], case: Case, trial: Conduct) -> list[Json]:
    """A second entry for one call would let one more call past `no_extra_calls`."""
    pairing = Pairing()
    for wanted in (each for part in case.parts() if isinstance(part, ToolsUsed) for each in part.value):
        with suppress(MissingEvidence):
            pairing.claim_up_to(wanted.fitting(trial.writes), wanted.calls_needed)
    return [entry for index, entry in enumerate(entries) if index not in pairing]
