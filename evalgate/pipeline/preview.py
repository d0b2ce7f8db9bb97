"""`evalgate run --dry`: what a run would do, and what that would cost, worked out without a call."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from statistics import fmean

from evalgate.checks.base import Subject
from evalgate.common.text import count
from evalgate.gate.verdict import Exit
from evalgate.judge.question import Question, estimate_usd
from evalgate.pipeline.options import RunOptions
from evalgate.pipeline.prepare import Prepared, prepare
from evalgate.record.reply import Message, Reply, Turn
from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import Spend
from evalgate.regression.evidence import ENOUGH
from evalgate.reports.console import Console, print_json
from evalgate.reports.terminal import print_notices, print_weakenings
from evalgate.reports.wording import dollars
from evalgate.suite.cases import Case
from evalgate.suite.inputs import as_turns
from evalgate.trials.rounds import Plan


@dataclass
class Forecast:
    """The plain figures are for a run in which nothing misses. A played user is taken to use all of its turns."""

    agent_calls: int = 0
    least_agent_calls: int = 0  # if every conversation ends as early as it can
    most_agent_calls: int = 0  # if every trial that can be bought is, and each needs all its retries
    judge_calls: int = 0
    most_judge_calls: int = 0
    most_user_calls: int = 0
    judge_cost_usd: float | None = None
    cost_usd: float | None = None  # of the whole run, going by the baseline
    most_cost_usd: float | None = None


def forecast(prepared: Prepared) -> Forecast:
    run, config, result = prepared.run, prepared.suite.config, Forecast()
    prices, tries = _prices_of_a_trial(prepared), 1 + config.retries
    questions: list[Question] = []
    cost = most_cost = 0.0
    for plan in prepared.plans:
        case, (trials, most) = prepared.cases[plan.result.name], _trials(prepared, plan)
        fewest_turns, turns = (0, 0) if prepared.suite.config.agent.is_recorded else _turns(case)
        its_questions = [] if run.policy.no_judge else list(_questions(case))
        result.agent_calls += trials * turns
        result.least_agent_calls += trials * fewest_turns
        result.most_agent_calls += most * tries * turns
        result.most_user_calls += most * tries * turns * case.has_model_as_user
        result.most_judge_calls += most * tries * len(its_questions)
        questions += its_questions * trials
        cost += trials * prices.get(case.name, 0)
        most_cost += most * tries * prices.get(case.name, 0)
    result.judge_calls = len(questions)
    result.judge_cost_usd = judging = estimate_usd(config.judge.name(config.judge_model), config.prices, questions)
    if prices and judging is not None:
        result.cost_usd = round(cost + judging, 6)
        result.most_cost_usd = round(most_cost + judging * result.most_judge_calls / max(1, len(questions)), 6)
    return result


def _trials(prepared: Prepared, plan: Plan) -> tuple[int, int]:
    """How many trials of the case will call the agent for certain, and how many can."""
    case, policy = plan.result, prepared.run.policy
    trials = case.trials
    if case.can_rerun and policy.base:
        trials = max(trials, min(ENOUGH - _shortest_history(case), policy.max_trials))
    most = max(trials, policy.max_trials) if case.can_rerun and prepared.run.baseline else trials
    reused = prepared.replies.trials_of(case)
    return (0, 0) if reused == case.trials else (trials - reused, most - reused)


def _shortest_history(case: CaseResult) -> int:
    if (past := case.baseline) is None:
        return 0
    demands = ((demand, check) for check in filter(None, case.check_fingerprints) for demand in case.demands_of(check))
    return min([len(past.outcomes), *(len(past.of_demand(*each)[0]) for each in demands)])


def _turns(case: Case) -> tuple[int, int]:
    """The fewest and the most in one trial."""
    if case.user:
        return 1, case.user.max_turns
    stops = (turn for turn, check in case.checks if turn and check.modifiers.stop)
    return min(stops, default=len(case.inputs)), len(case.inputs)


def _prices_of_a_trial(prepared: Prepared) -> dict[str, float]:
    """What the agent and a played user cost in the baseline, by case. A case that it cannot price gets the mean."""
    if prepared.options.baseline is None or prepared.suite.config.agent.is_recorded:
        return {}
    paid = dict(_paid_for_a_trial(prepared.options.baseline.run))
    usual = fmean(paid.values()) if paid else 0
    cases = (plan.result for plan in prepared.plans if paid)
    return {case.name: paid.get(case.baseline_name or case.name, usual) for case in cases}


def _paid_for_a_trial(baseline: Run) -> Iterator[tuple[str, float]]:
    for case in baseline.cases:
        spend = Spend.total([case.agent_spend, case.user_spend])
        if spend.calls and spend.cost_usd is not None:
            yield case.name, spend.cost_usd / (case.trials + len(case.reruns))


def _questions(case: Case) -> Iterator[Question]:
    for turn, check in case.checks:
        if "judge" in check.needs:
            prompts = [given.message() for given in case.inputs] or [Message("user", "")]
            turns = [Turn(prompt, Reply("", tool_calls=[])) for prompt in prompts]
            first = (turn or 1) - 1
            yield from check.questions(Subject(turns[first:turn], [*as_turns(case.messages), *turns[:first]]))


def preview(options: RunOptions, environ: Mapping[str, str]) -> int:
    prepared = prepare(options, environ)
    (_print_as_json if options.outputs.json else _print)(prepared, forecast(prepared))
    return Exit.PASS


def _print_as_json(prepared: Prepared, totals: Forecast) -> None:
    fields = ("name", "tags", "trials", "file", "line")
    cases = [{field: getattr(plan.result, field) for field in fields} for plan in prepared.plans]
    weakenings = [asdict(each) for each in prepared.run.weakenings]
    notices = [asdict(each) for each in prepared.run.warnings]
    print_json(json.dumps({"cases": cases, "weakenings": weakenings, "notices": notices, **asdict(totals)}).encode())


def _print(prepared: Prepared, totals: Forecast) -> None:
    console, cases = Console(), [plan.result for plan in prepared.plans]
    console.table([case.name, (f"{case.file}:{case.line}", "dim"), " ".join(case.tags)] for case in cases)
    print_weakenings(prepared.run, console)
    print_notices(prepared.run.warnings, console)
    calls = f"{count(totals.agent_calls, 'agent call')} and {count(totals.judge_calls, 'judge call')}"
    console.print(f"\n{count(len(cases), 'case')}: {calls}.")
    for line in (*_ranges(prepared, totals), *_costs(prepared, totals)):
        console.print(line)
    if prepared.replies.usable:
        reused = count(len(prepared.replies.usable), "trial")
        console.print(f"`watch` would give {reused} the baseline's replies, and its verdicts unless a check is new.")
    if prepared.suite.config.traffic == "replay" and prepared.draws_on_the_baseline:
        console.print("These figures are a live run's. Each request that is replayed from the baseline costs nothing.")
    console.print("The suite is valid. Nothing was run, so nothing has passed.")


def _ranges(prepared: Prepared, totals: Forecast) -> Iterator[str]:
    if totals.least_agent_calls < totals.most_agent_calls:
        line = f"It can make from {totals.least_agent_calls:,} to {count(totals.most_agent_calls, 'agent call')}"
        if totals.most_judge_calls:
            line += f", up to {count(totals.most_judge_calls, 'judge call')}"
        if totals.most_user_calls:
            line += f", up to {count(totals.most_user_calls, 'call')} for the played user"
        causes = []
        if prepared.run.baseline:
            causes.append(f"how many more trials unclear results need (`max_trials: {prepared.run.policy.max_trials}`)")
        if prepared.suite.config.retries:
            causes.append("`retries`")
        if totals.least_agent_calls < totals.agent_calls:
            causes.append("how long conversations last")
        yield f"{line}. That depends on {' and on '.join(causes)}."


def _costs(prepared: Prepared, totals: Forecast) -> Iterator[str]:
    if totals.judge_calls:
        cost = "unknown" if totals.judge_cost_usd is None else f"about ${totals.judge_cost_usd:.2g}"
        yield f"The judge's cost is {cost}, less what its cache holds."
    if totals.cost_usd is not None and totals.most_cost_usd is not None:
        line = f"Going by the baseline, the run would cost about {dollars(totals.cost_usd)}"
        if totals.most_cost_usd > totals.cost_usd:
            line += f", and {dollars(totals.most_cost_usd)} at the most"
        if (cap := prepared.run.policy.max_cost_usd) and totals.most_cost_usd > cap:
            stop = "stop it with an error" if totals.cost_usd > cap else "stop the extra trials before that"
            line += f". `max_cost_usd: {cap:g}` would {stop}"
        yield f"{line}."
    elif totals.agent_calls:
        yield "The agent's cost is known only from a baseline in which it was reported."
