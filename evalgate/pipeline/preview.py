"""`evalgate run --dry`: what a run would do, and what its judge would cost."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

from evalgate.checks.base import Subject
from evalgate.common.text import count
from evalgate.gate.verdict import Exit
from evalgate.judge.estimate import estimate_usd
from evalgate.judge.question import Question
from evalgate.pipeline.options import RunOptions
from evalgate.pipeline.prepare import Prepared, prepare
from evalgate.record.reply import Message, Reply, Turn
from evalgate.reports.console import Console, print_json
from evalgate.reports.terminal import print_notices, print_weakenings
from evalgate.suite.cases import Case


@dataclass
class _Totals:
    agent_calls: int
    judge_calls: int
    judge_cost_usd: float | None


def preview(options: RunOptions, environ: Mapping[str, str]) -> int:
    prepared = prepare(options, environ)
    (_print_as_json if options.outputs.json else _print)(prepared, _totals(prepared))
    return Exit.PASS


def _totals(prepared: Prepared) -> _Totals:
    """Retries and the regression rule's reruns come on top."""
    config, agent_calls = prepared.suite.config, 0
    questions: list[Question] = []
    for plan in prepared.plans:
        case, trials = prepared.cases[plan.result.name], plan.result.trials
        trials -= prepared.reuse.trials_of(plan.result) if prepared.reuse else 0
        agent_calls += 0 if prepared.recorded else trials * len(case.inputs)
        questions += [] if prepared.run.policy.no_judge else list(_questions(case)) * trials
    cost = estimate_usd(config.judge.name(config.judge_model), config.prices, questions)
    return _Totals(agent_calls, len(questions), cost)


def _questions(case: Case) -> Iterator[Question]:
    for turn, check in case.checks():
        if "judge" in check.needs:
            prompts = [given.message() for given in case.inputs] or [Message("user", "")]
            turns = [Turn(prompt, Reply("", tool_calls=[])) for prompt in prompts]
            yield from check.questions(Subject(turns[turn - 1 : turn], turns[: turn - 1]) if turn else Subject(turns))


def _print_as_json(prepared: Prepared, totals: _Totals) -> None:
    fields = ("name", "tags", "trials", "file", "line")
    cases = [{field: getattr(plan.result, field) for field in fields} for plan in prepared.plans]
    weakenings = [asdict(each) for each in prepared.run.weakenings]
    notices = [asdict(each) for each in prepared.run.warnings]
    print_json(json.dumps({"cases": cases, "weakenings": weakenings, "notices": notices, **asdict(totals)}).encode())


def _print(prepared: Prepared, totals: _Totals) -> None:
    console, cases = Console(), [plan.result for plan in prepared.plans]
    console.table([case.name, (f"{case.file}:{case.line}", "dim"), " ".join(case.tags)] for case in cases)
    print_weakenings(prepared.run, console)
    print_notices(prepared.run.warnings, console)
    calls = f"{count(totals.agent_calls, 'agent call')} and {count(totals.judge_calls, 'judge call')}"
    console.print(f"\n{count(len(cases), 'case')}: {calls}.")
    if totals.judge_calls:
        cost = "unknown" if totals.judge_cost_usd is None else f"about ${totals.judge_cost_usd:.2g}"
        console.print(f"The judge's cost is {cost}. The agent's is known only once it has run.")
    if prepared.reuse:
        reused = count(len(prepared.reuse.trials), "trial")
        console.print(f"`watch` would give {reused} the baseline's replies, and its verdicts unless a check is new.")
    console.print("The suite is valid. Nothing was run, so nothing has passed.")
