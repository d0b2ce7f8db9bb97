"""`evalgate run --dry`: what a run would do, and what its judge would cost."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalgate.checks.base import JudgedCheck, Subject
from evalgate.judge.estimate import estimate_usd
from evalgate.judge.question import Question
from evalgate.pipeline.prepare import Prepared
from evalgate.reply import Message, Reply, Turn
from evalgate.suite.cases import Case


@dataclass
class Preview:
    agent_calls: int
    judge_calls: int
    judge_cost_usd: float | None


def preview(prepared: Prepared) -> Preview:
    """Retries and the regression rule's reruns come on top."""
    config, agent_calls = prepared.suite.config, 0
    questions: list[Question] = []
    for plan in prepared.plans:
        case, trials = prepared.cases[plan.result.name], plan.result.trials
        agent_calls += 0 if prepared.recorded else trials * len(case.inputs)
        questions += [] if prepared.run.policy.no_judge else list(_questions(case)) * trials
    return Preview(
        agent_calls, len(questions), estimate_usd(config.judge.name(config.judge_model), config.prices, questions)
    )


def _questions(case: Case) -> Iterator[Question]:
    for turn, check in case.checks():
        if isinstance(check, JudgedCheck):
            prompts = [given.message() for given in case.inputs] or [Message("user", "")]
            turns = [Turn(prompt, Reply("", tool_calls=[])) for prompt in prompts]
            yield check.question(Subject(turns[turn - 1 : turn], turns[: turn - 1]) if turn else Subject(turns))
