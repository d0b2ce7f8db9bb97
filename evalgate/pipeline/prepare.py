"""All that can be settled before the first call: the cases, their plans, the baseline and any weakening."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalgate.agents.late_calls import UNCHECKED, LateCalls
from evalgate.common.errors import Problem, RunError, UsageError
from evalgate.common.files import display
from evalgate.common.masking import Masker
from evalgate.common.text import shorten
from evalgate.pipeline.conditions import new_run
from evalgate.pipeline.destinations import select_misses
from evalgate.pipeline.options import RunOptions
from evalgate.pipeline.resuming import continue_from
from evalgate.providers.settings import OwnDriver
from evalgate.record.folder import RunFolder, StoredRun
from evalgate.record.journal import TrialId
from evalgate.record.run import Conditions, Notice, Reason, Run, Step
from evalgate.record.trial import Purpose
from evalgate.regression.histories import inherit
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.loader import Suite, load_suite
from evalgate.suite.selection import in_shard, select
from evalgate.suite.writes import checked_writes
from evalgate.trials import planning
from evalgate.trials.imports import code_digest
from evalgate.trials.reuse import Replies, under_watch
from evalgate.trials.rounds import Plan
from evalgate.trials.watch import SetupDigests, agent_digests
from evalgate.weakening.comparison import compare_with


@dataclass
class Prepared:
    """A run that is known to be sound, before any call is made."""

    options: RunOptions
    suite: Suite
    run: Run
    cases: dict[str, Case]
    plans: list[Plan]
    masker: Masker  # one for the whole run, so that what one part learns on the wire is masked by all
    replies: Replies = field(default_factory=Replies)
    further: dict[TrialId, Purpose] = field(default_factory=dict)  # trials that are due beside the planned ones
    former_names: Mapping[str, str] = field(default_factory=dict)  # what the baseline calls each case that is not run
    late_calls: LateCalls = field(default_factory=LateCalls)

    @property
    def succeeds(self) -> RunFolder | None:
        """The baseline's folder, if `--out` names it. The run is then made elsewhere, in case it is killed."""
        outputs, baseline = self.options.outputs, self.options.baseline
        return RunFolder(outputs.out) if outputs.out and baseline and outputs.writes_over([baseline.folder]) else None

    @property
    def draws_on_the_baseline(self) -> bool:
        """Whether its replies or model calls may stand in for new ones."""
        return bool(self.options.baseline) and not (self.run.policy.base or self.run.live)

    @property
    def sources(self) -> list[Run]:
        """The earlier runs whose replies it takes over."""
        baseline, resume = self.options.baseline, self.options.resume
        return [*([baseline.run] if baseline and self.replies.usable else []), *([resume.read_run()] if resume else [])]

    @property
    def unchecked(self) -> list[Reason]:
        """A server's late call stands against every run that takes over its replies."""
        stored = self.replies.stored if self.replies.usable else None
        return [UNCHECKED] if self.late_calls.were_made or (stored and UNCHECKED in stored.unchecked) else []

    @property
    def pays_the_agent(self) -> bool:
        return not (self.suite.config.agent.is_recorded or self.replies.origin == "graded")

    @property
    def calls_the_agent(self) -> bool:
        return bool(self.cases) and self.replies.needs_the_agent

    @property
    def runs_project_code(self) -> bool:
        """Whether it calls the agent, a custom check or a judge of the team's own."""
        needs = {need for case in self.cases.values() for need in case.needs}
        own_judge = "judge" in needs and isinstance(self.suite.config.judge.provider, OwnDriver)
        return self.calls_the_agent or "worker" in needs or own_judge


def prepare(options: RunOptions, environ: Mapping[str, str]) -> Prepared:
    suite = load_suite(options.config)
    if options.variant and options.variant.settings.agent:
        suite = suite.with_agent(options.variant.settings.agent)
    run = new_run(suite, environ)
    run.selection, run.live, run.warnings = options.selection, options.live, list(options.notices)
    run.step = Step(digest=options.step, notices=len(options.notices)) if options.step else None
    run.policy = replace(run.policy, base=options.base, no_judge=options.no_judge)
    run.policy.also_accept(options.accept, options.accept_only)
    if options.variant:
        run.kind, run.conditions.variant = "compare" if options.variant.compared else "variant", options.variant.name
        run.conditions.agent += f" ({options.variant.name})"
    else:
        run.conditions.watched = agent_digests(suite.config, environ)
    if options.failed:
        select_misses(run, suite)
    late_calls = LateCalls()
    if options.resume:
        stored = StoredRun.read(options.resume)
        late_calls.is_sure = UNCHECKED in stored.run.unchecked
        options.resume.lock()
        continue_from(stored, run, options.baseline.run if options.baseline else None, suite.config.root)
    if options.baseline and options.outputs.writes_over([options.baseline.folder]) and not run.policy.base:
        raise UsageError(
            f"--out {display(options.baseline.folder.path)} is the baseline, which would take a break for the new "
            "normal; name another folder, or pass --base if this is the base branch"
        )

    selected = select(suite.cases, run.selection)
    planning.require_a_real_check(selected, no_judge=run.policy.no_judge)
    cases = in_shard(selected, run.selection.shard)
    config = suite.config
    if not run.policy.no_judge and any(map(planning.is_judged, selected)):
        _name_the_judge(run.conditions, config)
    require_traffic(config, selected)
    config.agent.require_cases(config.root, {case.name for case in suite.cases})
    recorded = config.agent.recorded_trials(config.root)
    plans = planning.make_plans(suite, cases, trials=run.selection.trials, recorded=recorded)
    masker, former_names = config.masker(environ), dict[str, str]()
    former_name = _compare_suites(suite, options, run, masker) if options.against else None
    if options.baseline:
        baseline = options.baseline.run
        if baseline.suite not in (run.suite, former_name) or not baseline.cases or baseline.kind == "draft":
            why = f"is of the suite `{baseline.suite}`" if baseline.cases else "never finished"
            why = "was made by `draft`" if baseline.kind == "draft" else why
            raise RunError(f"run {baseline.id} cannot be the baseline: it {why}; name a finished run of `{run.suite}`")
        run.baseline, history = inherit(baseline)
        former_names = planning.match_history(history, suite, plans)
        run.unselected = {name: history[former] for name, former in former_names.items()}
    run.checked_writes = checked_writes(selected, run.watched_writes)  # of every shard's cases, for `merge`
    run.conditions.agent = masker.text(run.conditions.agent)
    prepared = Prepared(
        options, suite, run, {case.name: case for case in cases}, plans, masker, former_names=former_names
    )
    prepared.late_calls = late_calls
    if run.conditions.watched:
        _plan_reuse(prepared)
    return prepared


def _name_the_judge(conditions: Conditions, config: Config) -> None:
    conditions.judge_model = config.judge.name(config.judge_model)
    if isinstance(config.judge.provider, OwnDriver):
        conditions.judge_code = code_digest(config.judge.provider.python, config.root)


def _plan_reuse(prepared: Prepared) -> None:
    options, run, config = prepared.options, prepared.run, prepared.suite.config
    results = [plan.result for plan in prepared.plans]
    setups = SetupDigests(config)
    for result in results:
        result.setup = setups.of(prepared.cases[result.name])
    if options.baseline and prepared.draws_on_the_baseline:
        prepared.replies = under_watch(run, options.baseline, config, prepared.cases, results) or prepared.replies
    for result in results:
        result.can_rerun &= prepared.replies.trials_of(result) < result.trials


def require_traffic(config: Config, cases: Iterable[Case]) -> None:
    if config.traffic == "off" or not config.agent.can_be_observed:
        message = (
            "`tool_results` rewrites the agent's model calls; set `traffic: observe`, on a `python` or `command` "
            "agent, or an `http` one with `start`"
        )
        if problems := [Problem(message, case.places.of("tool_results")) for case in cases if case.tool_results]:
            raise UsageError(problems)


def _compare_suites(suite: Suite, options: RunOptions, run: Run, masker: Masker) -> str | None:
    """Enter the weakenings in the run, and return the name that the suite had at the base revision."""

    assert options.against
    was_at = Path(options.baseline.run.conditions.config) if options.baseline else None
    comparison = compare_with(suite, options.against, run.selection, was_at)
    if comparison is None:
        run.warnings.append(Notice(message="The base revision has no such config, so there is no suite to weaken."))
        return None
    run.policy.weakening, run.policy.regression = comparison.weakening, comparison.regression
    masked = masker.data(comparison.found)
    run.weakenings = [
        replace(each, old=each.old and shorten(each.old, 500), new=each.new and shorten(each.new, 500))
        for each in masked
    ]
    run.base_means, run.lowered_cap = comparison.base_means, comparison.lowered_cap
    return comparison.former_name
