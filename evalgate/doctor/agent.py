"""Whether the agent answers, and which checks its replies can serve."""

import shlex
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from evalgate.common.text import listing, quote
from evalgate.doctor.finding import Finding
from evalgate.record.reply import Turn
from evalgate.record.trial import Trial
from evalgate.suite.cases import Case

_EXCERPT = 80


class Evidence(NamedTuple):
    name: str
    is_in: Callable[[Turn], bool]
    checks: tuple[str, ...]  # those that are `unknown` without it
    remedy: str


EVIDENCE = (
    Evidence(
        "tool calls",
        lambda turn: turn.reply.tool_calls is not None,
        ("tools_used", "tools_not_used", "no_tools", "no_extra_calls", "tool_order", "max_tool_calls"),
        "Have it return its framework's result or `tool_calls`",
    ),
    Evidence(
        "sources",
        lambda turn: turn.reply.tool_calls is not None or turn.reply.context is not None,
        ("grounded", "faithful", "context_contains"),
        "Have it return its tool calls with their results, or `context`",
    ),
    Evidence("tokens", lambda turn: turn.reply.usage is not None, ("max_tokens",), "Have it return `usage`"),
    Evidence(
        "cost",
        lambda turn: turn.reply.cost_usd is not None,
        ("max_cost_usd",),
        "Have it return `cost_usd`, or `usage` and a priced `model`",
    ),
    Evidence("timing", lambda turn: turn.seconds is not None, ("max_seconds",), "Use an agent that is called"),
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
