"""Whether the agent answers, which checks its replies can serve, and whether replay and `watch` will work for it."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import NamedTuple, Self

from evalgate.agents.python import PythonAgent
from evalgate.common.diffs import excerpt
from evalgate.common.files import display
from evalgate.common.project import module_folders
from evalgate.common.text import count, listing, quote
from evalgate.doctor.clocks import compact_clock
from evalgate.doctor.finding import Finding
from evalgate.pipeline.options import Finished, Outputs
from evalgate.pipeline.prepare import Prepared
from evalgate.pipeline.run import run_trials
from evalgate.record.reply import Turn
from evalgate.record.traffic import FOLLOW_THE_VARIABLE
from evalgate.record.trial import Trial
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.trees import Disk
from evalgate.traffic.recording import Damaged, Recording
from evalgate.traffic.run_recorder import IMPORT
from evalgate.traffic.tape import ServiceCall, Tape
from evalgate.traffic.volatile import Volatile
from evalgate.trials.reuse import Replies
from evalgate.trials.rounds import Plan
from evalgate.trials.watch import own_files, taken_out, watched_files, with_imports
from evalgate.weakening.code import Project
from evalgate.weakening.data import data_files


@dataclass
class Probe:
    finished: Finished
    trials: list[Trial]

    @property
    def trial(self) -> Trial | None:
        """The one to show: any that met an error. None if the run stopped first."""
        return max(self.trials, key=lambda trial: bool(trial.error), default=None)

    @property
    def key_variables(self) -> list[str]:
        """The key variable that the agent's model calls used. Empty if several were set, as it could be any of them."""
        of_the_run, of_the_trial = self.finished.run.traffic, self.trial.traffic if self.trial else None
        at_hand = of_the_run.key_variables if of_the_run and of_the_trial and of_the_trial.calls else []
        return at_hand if len(at_hand) == 1 else []

    def tapes(self) -> list[Tape]:
        """Those of the agent's import and of each trial."""
        try:
            recording = Recording(self.finished.folder.recording)
        except (Damaged, OSError):
            return []
        tapes = (recording.tape(*each) for each in [IMPORT, *((trial.case, trial.trial) for trial in self.trials)])
        return [recording.whole(tape) for tape in tapes if tape]

    @classmethod
    def run(
        cls, whole: Prepared, out: Path, environ: Mapping[str, str], *, every_case: bool, replaying: Self | None = None
    ) -> Self:
        """Run one case, or each once. All fixtures and custom checks are imported, to find their errors."""
        plans, config = whole.plans if every_case else [_cheapest(whole)], whole.suite.config
        if config.traffic == "observe":  # so that a second probe is free, and is not led astray by the model's noise
            config = config.model_copy(update={"traffic": "replay"})
        baseline = replaying.finished if replaying else None
        results = (
            replace(plan.result, trials=1, can_rerun=False, baseline_name=plan.result.name if replaying else None)
            for plan in plans
        )
        one = replace(
            whole,
            options=replace(whole.options, outputs=Outputs(out=out), baseline=baseline),
            suite=replace(whole.suite, config=config),
            run=replace(whole.run, policy=replace(whole.run.policy, no_judge=True), warnings=[], faults=[]),
            replies=Replies(),
            plans=[replace(plan, result=result, samples=[]) for plan, result in zip(plans, results, strict=True)],
        )
        with redirect_stderr(StringIO()):  # the run's progress
            finished = run_trials(one, environ)
        if finished.run.interrupted:
            raise KeyboardInterrupt
        return cls(finished, [each for each in finished.folder.trials() if not each.unfinished])


def _cheapest(whole: Prepared) -> Plan:
    def cost(plan: Plan) -> tuple[bool, bool, int]:
        case = whole.cases[plan.result.name]
        return bool(case.quarantine), bool(case.user), len(case.inputs)

    return min(whole.plans, key=cost)


def examine_traffic(config: Config, first: Probe, again: Callable[[], Probe], cases: int) -> Iterator[Finding]:
    """`again` repeats the probe, answering its model calls from the first one's recording."""
    if not (first.trial and config.agent.can_be_observed) or first.trial.error:
        return
    if not (traffic := first.trial.traffic):
        advice = "With `traffic: replay`, evalgate reads its tools and cost there, and an unchanged request is free."
        yield Finding("note", "Its model calls are not looked at.", advice)
    elif traffic.unseen or not traffic.calls:
        message = f"Its model calls were not seen: {traffic.unseen}." if traffic.unseen else "No model call was seen."
        advice = "docs/traffic.md says which calls are seen."
        if not (traffic.unseen or isinstance(config.agent, PythonAgent)):
            advice = FOLLOW_THE_VARIABLE
        yield Finding("warning", f"{message} Nothing can be replayed.", advice)
    else:
        filled = f", which gave its {listing(traffic.filled, separator=' and ')}" if traffic.filled else ""
        yield Finding("ok", f"It made {count(traffic.calls, 'model call')}{filled}.")
        yield from _repeatability(first, again(), cases, config)


def _repeatability(first: Probe, second: Probe, cases: int, config: Config) -> Iterator[Finding]:
    tapes = first.tapes()
    unrecorded = [(tape.case, call) for tape in tapes for call in tape.services if call.flaw]
    yield from dict.fromkeys(_stays_live(call) for _, call in unrecorded)
    explained = {case for case, _ in unrecorded}
    secretive = {trial.case for trial in first.trials if trial.traffic and trial.traffic.repeats_a_secret}
    clocks = {tape.case: found for tape in tapes if (found := compact_clock(tape, Volatile(config.volatile)))}
    replayed, stopped = [], defaultdict[tuple[str, str], list[Trial]](list)
    for trial in second.trials:
        if trial.traffic and trial.traffic.source == "replayed" and not trial.error:
            if clock := clocks.get(trial.case) or clocks.get(IMPORT.case):  # both tries may fall in one minute
                stopped[clock.summary, clock.remedy].append(trial)
            else:
                replayed.append(f"`{trial.case}`")
        elif trial.case in secretive:
            cause = "The model's response holds a secret, so it is not recorded and the case stays live."
            stopped[cause, "Keep the secret out of the prompt and the tools' results."].append(trial)
        elif not (explained & {trial.case, IMPORT.case} and _only_services_were_live(trial)):
            stopped[_obstacle(trial, config.services)].append(trial)
    for (cause, advice), trials in stopped.items():
        differences = trials[0].traffic.differences if trials[0].traffic else []
        message = f"Replay ends early in {listing([f'`{trial.case}`' for trial in trials])}. {cause}"
        yield Finding(
            "warning", "\n".join([message, *(excerpt(each.diff) for each in differences[:1])]).rstrip(), advice
        )
    if faults := second.finished.run.faults:
        yield Finding("warning", f"A second call was not replayed: {listing(faults)}", "Pull requests would run live.")
    if replayed:
        others = cases - len(second.trials)
        advice = f"`evalgate doctor --all` also tries the other {count(others, 'case')}." if others else ""
        which = f"all {cases:,} cases" if len(replayed) == cases > 1 else listing(replayed)
        yield Finding("ok", f"A second call sent the same requests, so replay will work for {which}.", advice)


def _stays_live(call: ServiceCall) -> Finding:
    message = f"`{call.request['method']} {call.request['url']}` {call.flaw}, so that call stays live."
    later = f", and the later calls to {call.host}, since it is a write" if call.writes else ""
    return Finding("warning", message, f"Each pull request will make it{later}.")


def _only_services_were_live(trial: Trial) -> bool:
    if trial.error or not (traffic := trial.traffic) or traffic.differences:
        return False
    return traffic.live_service_calls > 0 and traffic.replayed_calls == traffic.calls


def _obstacle(trial: Trial, services: Sequence[str]) -> tuple[str, str]:
    """Why it was not replayed, and what to do."""
    if trial.traffic and trial.traffic.differences:
        what = trial.traffic.differences[0]
        advice = what.remedy
        if (hosts := trial.traffic.other_hosts) and what.kind in ("tool_result", "message", "system"):
            line = f"`services: [{', '.join([*services, *hosts])}]`"
            advice = f"It also called {listing(hosts)}. If the difference comes from there, put {line} in the config."
            advice += f" {what.remedy}" if what.volatile else ""
        return f"{what.summary} from one call to the next{f', in {what.varies}' if what.varies else ''}.", advice
    return trial.error or "It made other calls, or none that was seen.", "Pull requests would run it live."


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
        ("tools_used", "tools_not_used", "no_tools", "no_extra_calls", "tool_order", "max_total", "max_tool_calls"),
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
    case = shlex.quote(trial.case)
    rerun = f"To see it in full, with its log, use `evalgate run {case}` and then `evalgate show {case}`."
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
