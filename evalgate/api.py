"""evalgate's checks on a reply that a test has obtained by itself."""

import asyncio
import os
import sys
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalgate.agents.base import Request
from evalgate.common.errors import CallError, EvalgateError, Location
from evalgate.common.files import display, state_dir
from evalgate.common.shapes import free_form
from evalgate.providers.billing import price_reply
from evalgate.record.reply import MAX_REPLY_BYTES, Message, Reply, Turn
from evalgate.record.trial import CheckResult, Status
from evalgate.reports.wording import check_title
from evalgate.scoring.scorecard import Scores, score
from evalgate.scoring.services import custom_checks, start_services
from evalgate.suite.cases import Case
from evalgate.suite.config import Config, find_config, load_config
from evalgate.suite.rules import CalledTools, tool_problems
from evalgate.suite.source import Source
from evalgate.suite.trees import Disk
from evalgate.trials.planning import require_a_real_check
from evalgate.workers.child.faults import Refusal, identify
from evalgate.workers.child.values import Converter

__all__ = ["CheckResult", "EvalgateError", "Result", "assert_reply", "check"]

Expect = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Messages = Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Result:
    """How a reply fared. It is true only if it passed."""

    status: Status
    checks: list[CheckResult]
    message: str  # every miss, with what was expected and what came

    def __bool__(self) -> bool:
        return self.status == "pass"


def check(
    reply: object,
    expect: Expect,
    *,
    prompt: str | None = None,
    messages: Messages = (),
    config: str | Path | None = None,
) -> Result:
    """Score a reply, in any form that a Python agent may return, against an `expect` mapping or a list of them.

    The judge, prices and suite-wide rules come from `config`, or else from the working directory's `evalgate.yaml`.
    For `raises`, give the exception as the reply. `messages` were said before the `prompt`, and are not checked.
    """
    return _check(reply, expect, prompt, messages, config)


def assert_reply(
    reply: object,
    expect: Expect,
    *,
    prompt: str | None = None,
    messages: Messages = (),
    config: str | Path | None = None,
) -> Result:
    """Like `check`, but a miss raises `AssertionError`, and what could not be checked raises `EvalgateError`."""
    __tracebackhide__ = True
    result = _check(reply, expect, prompt, messages, config)
    if not result:
        raise (AssertionError if result.status == "fail" else EvalgateError)(result.message)
    return result


def _check(
    reply: object, expect: Expect, prompt: str | None, messages: Messages, config_file: str | Path | None
) -> Result:
    caller = sys._getframe(2)
    path = Path(config_file) if config_file else find_config(None, Disk())
    config = load_config(path) if path else Config.default()
    case = _case(expect, prompt, messages, config, Location(display(Path(caller.f_code.co_filename)), caller.f_lineno))
    turn = Turn(None if prompt is None else Message("user", prompt), _read(reply, prompt, case, config))
    scores = _run_apart(_score(case, turn, config))
    called = CalledTools()
    called.add(turn.reply.tool_calls)
    if scores.status == "pass" and (problems := list(called.problems(config, [case]))):
        return Result("unknown", scores.checks, "\n\n".join(problem.message for problem in problems))
    misses = (each for each in scores.checks if each.effect not in ("pass", "skipped"))
    message = scores.error or "\n\n".join(f"{check_title(each)}:\n{each.message}" for each in misses)
    return Result(scores.status, scores.checks, message)


def _run_apart(scoring: Coroutine[Any, Any, Scores]) -> Scores:
    """On an event loop of its own, which leaves the test's as it was."""

    def run() -> Scores:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(scoring)

    if asyncio._get_running_loop() is None:
        return run()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run).result()


def _case(expect: Expect, prompt: str | None, messages: Messages, config: Config, where: Location) -> Case:
    source = Source(Disk(), config.root)
    source.case, source.rules = where, config.expect or []
    run: dict[str, Any] = {} if prompt is None else {"prompt": prompt}
    run |= {"messages": free_form(list(messages))} if messages else {}
    data = {"name": "reply", "expect": free_form(expect), **({"run": run} if run else {})}
    case = source.shape(Case, data, where)
    source.problems += tool_problems(config, case) if case else ()
    source.finish()
    assert case
    require_a_real_check([case], no_judge=False)
    return case


async def _score(case: Case, turn: Turn, config: Config) -> Scores:
    environ = {**os.environ, "EVALGATE_PYTHON": sys.executable}  # custom checks live beside the tests
    cache_dir = state_dir() / "cache" if "judge" in case.needs else None
    async with (
        config.workers(environ) as workers,
        start_services(config, [case], environ, workers, config.masker(environ), cache_dir=cache_dir) as services,
    ):
        await workers.preload(custom_checks([case]))
        return await score(case, [turn], services)


def _read(reply: object, prompt: str | None, case: Case, config: Config) -> Reply:
    if isinstance(reply, BaseException):
        raised = identify(reply)
        return Reply(raised["message"], raised=raised["classes"])
    try:
        data = Converter(MAX_REPLY_BYTES).convert(reply)
        messages = [each.model_dump() for each in case.messages]
        request = Request(prompt=prompt or "", messages=messages, case="reply", trial=1, session_id="")
        read = config.agent.read(data, request, structured=True)
    except Refusal as refusal:
        return Reply("", fault=f"the test {refusal}")
    except CallError as error:
        return Reply("", fault=str(error))
    price_reply(read, config.prices)
    return read
