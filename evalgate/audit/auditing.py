"""Scores each sabotage of each case, and proves a fix for those that pass."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from evalgate.audit.fixes import candidates
from evalgate.audit.rows import Rows
from evalgate.audit.sabotage import KINDS, Kind, Sabotage, early_writes, sabotages
from evalgate.checks.base import Check
from evalgate.checks.calls import names_tool
from evalgate.checks.tools import NoExtraCalls, NoTools
from evalgate.common.errors import RunError
from evalgate.record.folder import StoredRun
from evalgate.record.reply import ToolCall
from evalgate.record.run import Fingerprint
from evalgate.record.trial import Trial
from evalgate.scaffold.conduct import Conduct, given_by, guess_writes, name_argument, side_by_side
from evalgate.scaffold.trying import all_pass, on_one_line, passes, weakens, with_added
from evalgate.scoring.scorecard import score
from evalgate.scoring.services import Services, custom_checks, start_services
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.traffic.volatile import Volatile

_NEIGHBOURS = 20  # the cases among which another answer is looked for


@dataclass
class Survivor:
    case: str
    kind: Kind
    message: str
    fix: str | None = None  # an item of the case's `expect` list, proved to catch it and to keep the passing trials
    turn: int | None = None  # the fix belongs in the `expect` of this turn
    needs_column: bool = False  # what would catch it is not proved on the other rows of its dataset
    needs_edit: bool = False  # what would catch it is a weakening beside the case's own checks


@dataclass
class Audit:
    writes: list[str]
    is_guessed: bool  # the config has no `writes`
    tried: Counter[Kind] = field(default_factory=Counter)
    survivors: list[Survivor] = field(default_factory=list)
    apart: list[Survivor] = field(default_factory=list)  # only an unasked model or a check on live state could tell
    untried: dict[str, list[str]] = field(default_factory=dict)  # by case, the arguments that were never spoilt
    audited: int = 0
    not_passing: list[str] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)  # the run lacks them, or had another input for them
    never_called: list[str] = field(default_factory=list)
    never_checked: list[str] = field(default_factory=list)

    @property
    def caught(self) -> dict[Kind, int]:
        survived = Counter(survivor.kind for survivor in self.survivors)
        return {kind: self.tried[kind] - survived[kind] for kind in KINDS if self.tried[kind]}

    @property
    def score(self) -> float:
        return fmean(caught / self.tried[kind] for kind, caught in self.caught.items()) if self.caught else 0.0


async def audit_run(
    config: Config,
    cases: Sequence[Case],
    stored: StoredRun,
    environ: Mapping[str, str],
    *,
    judge: bool,
    on_done: Callable[[], None] = lambda: None,
) -> Audit:
    inputs = {result.name: Fingerprint.parse(result.fingerprint).input for result in stored.run.cases}
    run = [case for case in cases if inputs.get(case.name) == case.fingerprint()]
    called, answers = _survey(stored)
    offered = (stored.run.traffic and stored.run.traffic.offered) or ()
    tools = [name for name in {*called, *offered, *(config.tools or ()), *(config.writes or ())} if "*" not in name]
    # A glob that matches no known tool stands for one, which only a check that covers all of it forbids.
    tools += [name for name in config.writes or () if not any(names_tool(name, tool) for tool in tools)]
    audit = Audit(guess_writes(tools) if config.writes is None else config.writes, is_guessed=config.writes is None)
    audit.not_run = [case.name for case in cases if inputs.get(case.name) != case.fingerprint()]
    audit.never_called = sorted(name for name in tools if not any(names_tool(name, tool) for tool in called))
    audit.never_checked = _never_checked(called, cases)
    examples = {name: ToolCall(name, {}, "ok") for name in audit.never_called} | called
    writes = {name: examples[name] for name in sorted(examples) if any(names_tool(each, name) for each in audit.writes)}

    askable = [
        case.with_checks([each for each in case.checks if _can_ask(each[1], case, config, judge)]) for case in run
    ]
    async with (
        config.workers(environ) as workers,
        start_services(config, askable, environ, workers, config.masker(environ), no_judge=not judge) as services,
    ):
        await workers.preload(custom_checks(askable))
        rows = Rows(stored, services)
        for number, (whole, case) in enumerate(zip(run, askable, strict=True)):
            trials = [
                Conduct(trial.turns, audit.writes, Volatile(config.volatile), given_by(case))
                for trial in stored.folder.trials_of(case.name)
                if _is_whole(trial) and await passes(case, trial.turns, services)
            ]
            if trials := side_by_side(trials):
                neighbours = (run[(number + step) % len(run)].name for step in range(1, min(len(run), _NEIGHBOURS)))
                other = _unlike(trials[0].answers[-1], (answers.get(name, "") for name in neighbours))
                made = [*sabotages(trials[0], writes, other), *(early_writes(trials) if case.turns else ())]
                await _audit_case(audit, whole, case, trials, made, services, rows)
                if untried := _untried(trials[0], made):
                    audit.untried[case.name] = untried
            else:
                audit.not_passing.append(case.name)
            on_done()
    audit.survivors.sort(key=lambda survivor: KINDS.index(survivor.kind))
    return audit


def _untried(trial: Conduct, made: Sequence[Sabotage]) -> list[str]:
    tried = {(id(each.call), each.path) for each in made if each.kind == "wrong_argument"}
    places = ((call, path) for call in trial.writes if call.args for path in trial.arguments(call) or [()])
    return list(dict.fromkeys(name_argument(call, path) for call, path in places if (id(call), path) not in tried))


def _is_whole(trial: Trial) -> bool:
    return bool(trial.turns) and not (trial.error or trial.unfinished)


def _survey(stored: StoredRun) -> tuple[dict[str, ToolCall], dict[str, str]]:
    """A call to each tool, successful if one was, and an answer of each case."""
    called: dict[str, ToolCall] = {}
    answers: dict[str, str] = {}
    for trial in stored.folder.trials():
        for call in (call for turn in trial.turns for call in turn.reply.tool_calls or ()):
            if call.name not in called or (call.status == "ok" and called[call.name].result is None):
                called[call.name] = ToolCall(call.name, call.args, call.result if call.status == "ok" else None)
        if _is_whole(trial):
            answers.setdefault(trial.case, trial.turns[-1].reply.output[:2000])
    return called, answers


def _never_checked(called: Mapping[str, ToolCall], cases: Sequence[Case]) -> list[str]:
    parts = [part for case in cases for part in case.parts() if not part.modifiers.soft]
    if any(isinstance(part, NoExtraCalls) and part.value is None for part in parts):
        return []
    named = {name for part in parts if not isinstance(part, NoTools) for name in part.tools()}
    return sorted(tool for tool in called if not any(names_tool(name, tool) for name in named))


def _unlike(answer: str, others: Iterator[str]) -> str | None:
    """An answer with most of the same words may be just as right."""
    words = set(answer.lower().split())
    return next((each for each in others if 2 * len(words & (its := set(each.lower().split()))) < len(its)), None)


def _needs_live_state(check: Check, case: Case, config: Config) -> bool:
    return "worker" in check.needs and bool(case.fixture or config.fixture or case.has_workspace)


def _can_ask(check: Check, case: Case, config: Config, judge: bool) -> bool:
    return not _needs_live_state(check, case, config) and (judge or check.needs <= {"worker"})


async def _audit_case(
    audit: Audit,
    whole: Case,
    case: Case,
    trials: Sequence[Conduct],
    made: Sequence[Sabotage],
    services: Services,
    rows: Rows,
) -> None:
    audit.audited += 1
    asked = {id(check) for _, check in case.checks}
    unasked = [check for _, check in whole.checks if id(check) not in asked and not check.modifiers.soft]
    # A fix is proved on the checks that cost nothing, beside which it will stand.
    free = case.with_checks([each for each in case.checks if not each[1].needs])
    # Each fix that was tried, with the case under it if that keeps the trials.
    keeping: dict[tuple[str, int | None], Case | None] = {}

    async def find_fix(sabotage: Sabotage, survivor: Survivor) -> None:
        turn = sabotage.turn
        for text in map(on_one_line, candidates(sabotage, trials)):
            if (text, turn) not in keeping:
                fixed = with_added(free, text, services, turn)
                keeps = fixed and await all_pass(fixed, (trial.turns for trial in trials), services)
                keeping[text, turn] = fixed if keeps else None
            if (fixed := keeping[text, turn]) and not await passes(fixed, sabotage.turns, services):
                if weakens(whole, text, services, turn):
                    survivor.needs_edit = True
                    continue
                survivor.needs_column = not await rows.keep(case, text, turn)
                if not survivor.needs_column:
                    survivor.fix, survivor.turn, survivor.needs_edit = text, turn, False
                    return

    for sabotage in made:
        survivor = Survivor(case.name, sabotage.kind, f"`{case.name}` would pass if the agent {sabotage.what}")
        if not await _survives(sabotage, case, free, services):
            audit.tried[sabotage.kind] += 1
        elif any(_may_catch(check, sabotage, whole, services.config) for check in unasked):
            audit.apart.append(survivor)
        else:
            audit.tried[sabotage.kind] += 1
            await find_fix(sabotage, survivor)
            audit.survivors.append(survivor)


async def _survives(sabotage: Sabotage, case: Case, free: Case, services: Services) -> bool:
    """No model is asked about what a free check catches. One that gives no verdict has caught nothing."""
    if not await passes(free, sabotage.turns, services):
        return False
    if not case.needs:
        return True
    scores = await score(case, sabotage.turns, services)
    for (_, check), result in zip(case.checks, scores.checks, strict=False):
        if result.status == "error" and check.needs - {"worker"}:
            raise RunError(f"`{case.name}` could not be audited: {result.message}")
    return scores.status in ("pass", "skipped")


def _may_catch(check: Check, sabotage: Sabotage, case: Case, config: Config) -> bool:
    """State shows what was called, and a model reads only what was said, unless it is given the calls."""
    if "worker" in check.needs:
        reads_state = _needs_live_state(check, case, config)
        return not reads_state or sabotage.is_in_the_calls or sabotage.kind == "do_nothing"
    return not sabotage.is_in_the_calls or any(part.modifiers.evidence for part in check.parts())
