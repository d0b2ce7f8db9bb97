"""How many calls a run can make, and what they would cost, worked out without making one."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from evalgate.baseline.evidence import ENOUGH
from evalgate.checks.base import Subject
from evalgate.judge.question import Question, estimate_usd
from evalgate.pipeline.prepare import Prepared
from evalgate.record.reply import Message, Reply, Turn
from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import Spend
from evalgate.sampling.rounds import Plan
from evalgate.suite.cases import Case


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
    if plan.rerunnable and policy.base:
        trials = max(trials, min(ENOUGH - _shortest_history(case), policy.max_trials))
    most = max(trials, policy.max_trials) if plan.rerunnable and prepared.run.baseline else trials
    reused = prepared.replies.trials_of(case)
    return (0, 0) if reused == case.trials else (trials - reused, most - reused)


def _shortest_history(case: CaseResult) -> int:
    if (past := case.baseline) is None:
        return 0
    return min([len(past.outcomes), *(len(past.of_check(each)[0]) for each in case.check_fingerprints if each)])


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
            yield from check.questions(Subject(turns[turn - 1 : turn], turns[: turn - 1]) if turn else Subject(turns))
