"""Whether the agent answers, which checks its replies can serve, and whether replay and `watch` will work for it."""

import json
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from io import StringIO
from pathlib import Path
from typing import NamedTuple, Self

from evalgate.agents.python import PythonAgent
from evalgate.common.files import display
from evalgate.common.project import module_folders
from evalgate.common.text import count, listing, quote
from evalgate.doctor.finding import Finding
from evalgate.pipeline.options import Finished, Outputs
from evalgate.pipeline.prepare import Prepared
from evalgate.pipeline.run import run_trials
from evalgate.record.reply import Turn
from evalgate.record.trial import Trial
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.trees import Disk
from evalgate.traffic.recording import Damaged, Recording
from evalgate.trials.reuse import Replies
from evalgate.trials.rounds import Plan
from evalgate.trials.watch import own_files, taken_out, watched_files, with_imports
from evalgate.weakening.code import Project
from evalgate.weakening.data import data_files


@dataclass
class Probe:
    finished: Finished
    trial: Trial | None  # None if the run stopped first

    @property
    def key_variables(self) -> list[str]:
        """The key variable that the agent's model calls used. Empty if several were set, as it could be any of them."""
        of_the_run, of_the_trial = self.finished.run.traffic, self.trial.traffic if self.trial else None
        at_hand = of_the_run.key_variables if of_the_run and of_the_trial and of_the_trial.calls else []
        return at_hand if len(at_hand) == 1 else []

    @classmethod
    def run(cls, whole: Prepared, out: Path, environ: Mapping[str, str], *, replaying: Self | None = None) -> Self:
        """Run one case. The other cases' fixtures and custom checks are still imported, to find their errors."""
        plan, config = _cheapest(whole), whole.suite.config
        if config.traffic == "observe":  # so that a second probe is free, and is not led astray by the model's noise
            config = config.model_copy(update={"traffic": "replay"})
        baseline = replaying.finished if replaying else None
        result = replace(plan.result, trials=1, baseline_name=plan.result.name if replaying else None)
        one = replace(
            whole,
            options=replace(whole.options, outputs=Outputs(out=out), baseline=baseline),
            suite=replace(whole.suite, config=config),
            run=replace(whole.run, policy=replace(whole.run.policy, no_judge=True), warnings=[], faults=[]),
            replies=Replies(),
            plans=[replace(plan, result=replace(result, can_rerun=False), samples=[])],
        )
        with redirect_stderr(StringIO()):  # the run's progress
            finished = run_trials(one, environ)
        if finished.run.interrupted:
            raise KeyboardInterrupt
        return cls(finished, next((each for each in finished.folder.trials() if not each.unfinished), None))


def _cheapest(whole: Prepared) -> Plan:
    def cost(plan: Plan) -> tuple[bool, bool, int]:
        case = whole.cases[plan.result.name]
        return bool(case.quarantine), bool(case.user), len(case.inputs)

    return min(whole.plans, key=cost)


_FIX_IT = "Give it a fixed value when the variable EVALGATE_PURPOSE is `eval`."


def examine_traffic(config: Config, first: Probe, again: Callable[[], Probe]) -> Iterator[Finding]:
    """`again` repeats the probe, answering its model calls from the first one's recording."""
    if not (first.trial and config.agent.can_be_observed) or first.trial.error:
        return
    if not (traffic := first.trial.traffic):
        advice = "With `traffic: replay`, evalgate reads its tools and cost there, and an unchanged request is free."
        yield Finding("note", "Its model calls are not looked at.", advice)
    elif traffic.unseen or not traffic.calls:
        message = f"Its model calls were not seen: {traffic.unseen}." if traffic.unseen else "It made no model call."
        yield Finding("warning", f"{message} Nothing can be replayed.", "docs/traffic.md says which calls are seen.")
    else:
        filled = f", which gave its {listing(traffic.filled, separator=' and ')}" if traffic.filled else ""
        yield Finding("ok", f"It made {count(traffic.calls, 'model call')}{filled}.")
        yield _repeatability(first, again())


def _repeatability(first: Probe, second: Probe) -> Finding:
    trial = second.trial
    if trial and trial.traffic and (differences := trial.traffic.differences):
        what = differences[0]
        message = f"{what.summary} from one call to the next{f' in {what.varies}' if what.varies else ''}"
        return Finding("warning", f"{message}, so replay ends there.\n{what.diff}".rstrip(), _FIX_IT)
    if not (trial and trial.traffic and trial.traffic.source == "replayed") or trial.error:
        cause = (trial and trial.error) or listing(second.finished.run.faults) or "it made other calls"
        return Finding("warning", f"A second call was not replayed: {cause}", "Pull requests would run live.")
    if _tells_the_date(first, trial):
        return Finding("warning", "Its requests hold today's date, so replay will end at midnight.", _FIX_IT)
    return Finding("ok", "A second call sent the same requests, so replay will work.")


def _tells_the_date(probe: Probe, trial: Trial) -> bool:
    """Whether a request holds today's date, which comparing two calls on the same day would not reveal."""
    today = datetime.now().astimezone().date()
    spellings = (f"{today}", f"{today:%B %d, %Y}", f"{today:%B} {today.day}, {today:%Y}", f"{today.day} {today:%B %Y}")
    with suppress(Damaged, OSError):
        if tape := Recording(probe.finished.folder.recording).tape(trial.case, trial.trial):
            sent = json.dumps([tape.parts, tape.large_parts])
            return any(spelling in sent for spelling in spellings)
    return False


def examine_watch(config: Config) -> Iterator[Finding]:
    if not config.watch:
        return
    watched = with_imports(own_files(config), config.root).union(*watched_files(config).values())
    used = set()
    if isinstance(config.agent, PythonAgent):
        code = Project(Disk(), module_folders(config.root)).code_of(config.agent.python)
        used = data_files(code, Disk(), config.root) - taken_out(config)
    if unwatched := sorted(map(display, used - watched)):
        message = f"The agent's code names {listing(unwatched, 10)}, where a change would get the baseline's replies."
        yield Finding("problem", message, "Add each to `watch`, with a `!` if the agent only writes it.")
    else:
        yield Finding("ok", f"It covers {count(len(watched), 'file')}.")


_EXCERPT = 80


class Capability(NamedTuple):
    name: str
    is_in: Callable[[Turn], bool]
    checks: tuple[str, ...]  # those that are `unknown` without it
    remedy: str


EVIDENCE = (
    Capability(
        "tool calls",
        lambda turn: turn.reply.tool_calls is not None,
        ("tools_used", "tools_not_used", "no_tools", "no_extra_calls", "tool_order", "max_tool_calls"),
        "Have it return its framework's result or `tool_calls`",
    ),
    Capability(
        "sources",
        lambda turn: turn.reply.tool_calls is not None or turn.reply.context is not None,
        ("grounded", "faithful", "context_contains"),
        "Have it return its tool calls with their results, or `context`",
    ),
    Capability("tokens", lambda turn: turn.reply.usage is not None, ("max_tokens",), "Have it return `usage`"),
    Capability(
        "cost",
        lambda turn: turn.reply.cost_usd is not None,
        ("max_cost_usd",),
        "Have it return `cost_usd`, or `usage` and a priced `model`",
    ),
    Capability("timing", lambda turn: turn.seconds is not None, ("max_seconds",), "Use an agent that is called"),
)


def examine_answer(trial: Trial) -> Iterator[Finding]:
    rerun = f"`evalgate run {shlex.quote(trial.case)}` shows more."
    if trial.error:
        yield Finding("problem", f"It gave no answer to `{trial.case}`: {trial.error}", rerun)
        return
    seconds = sum(turn.seconds or 0 for turn in trial.turns)
    said = quote(trial.turns[-1].reply.output, _EXCERPT) if trial.turns else "the expected exception"
    yield Finding("ok", f"It answered `{trial.case}` in {seconds:.1f} s: {said}")
    for check in trial.checks:
        if check.status == "error":
            yield Finding("problem", f"The check at {check.file}:{check.line} broke: {check.message}", "Mend it.")
    if missed := [f"`{check.title}`" for check in trial.checks if check.effect == "fail"]:
        yield Finding("warning", f"That answer misses {listing(missed)}.", rerun)


def examine_evidence(turns: list[Turn], cases: Collection[Case]) -> Iterator[Finding]:
    used = {part.key for case in cases for part in case.parts()}
    has = [each for each in EVIDENCE if all(map(each.is_in, turns))]
    if has:
        usable = (
            "Every check can be used." if len(has) == len(EVIDENCE) else "Checks on those and on its text can be used."
        )
        yield Finding("ok", f"Its reply reports: {listing([each.name for each in has])}. {usable}")
    for each in EVIDENCE:
        if each in has:
            continue
        if unknown := [f"`{key}`" for key in each.checks if key in used]:
            message = f"Its reply has no {each.name}, so the suite's {listing(unknown, 10)} will be `unknown`."
            yield Finding("problem", message, f"{each.remedy}.")
        else:
            unusable = listing([f"`{key}`" for key in each.checks], 10)
            yield Finding("note", f"Its reply has no {each.name}, so {unusable} cannot be used.", f"{each.remedy}.")
    for warning in dict.fromkeys(turn.reply.unseen_calls for turn in turns):
        if warning:
            yield Finding("warning", warning)
