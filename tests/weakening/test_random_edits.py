"""Suites are edited at random, and both versions are run, by the real runner and gate, on the same replies."""

import asyncio
import os
from datetime import UTC, datetime
from random import Random

from evalgate.common.errors import UsageError
from evalgate.gate.verdict import decide
from evalgate.record.limits import Limit
from evalgate.record.reply import Reply, ToolCall, Usage
from evalgate.record.run import Policy, Run, Selection, Threshold
from evalgate.suite.loader import load_suite
from evalgate.suite.selection import select
from evalgate.trials.ledger import Ledger, TrialId
from evalgate.trials.planning import make_plans, require_a_real_check
from evalgate.trials.tally import Sample, fold
from evalgate.weakening.comparison import compare_with
from support.revisions import revision
from support.runners import runner_with
from support.suite_editor import EDITS, REPLIES, TIDYING, Editor, files_of

SUITES = int(os.environ.get("EVALGATE_RANDOM_SUITES", "40"))
EDITS_OF_EACH = 35
SELECTIONS = [Selection(), Selection(), Selection(), Selection(tags=["smoke"]), Selection(skip_tags=["slow"])]


async def ask(request, _session, _timeout):
    output, calls = REPLIES[request.prompt][1 - request.trial % 2]
    return Reply(output, tool_calls=[ToolCall(**call) for call in calls], usage=Usage(0, len(output)))


async def scored(suite, cases):
    results = [plan.result for plan in make_plans(suite, cases, trials=None, recorded=None)]
    async with runner_with(ask, suite.config, cases, {}) as runner:
        for case, result in zip(cases, results, strict=True):
            trials = [await runner.run(case, Ledger(TrialId(case.name, n + 1))) for n in range(result.trials)]
            fold(result, list(map(Sample.of, trials)))
    return results


def gate(data, selection, against=None):
    """The decided run, with any weakening accepted. None if the suite is refused."""
    try:
        suite = load_suite(None, revision(files_of(data)))
        require_a_real_check(cases := select(suite.cases, selection), no_judge=False)
    except UsageError:
        return None
    thresholds = {name: Threshold(value=value, file="", line=1) for name, value in suite.config.thresholds.items()}
    limits = {name: Limit(value=cap, relative=False, file="", line=1) for name, cap in suite.config.limits if cap}
    policy = Policy(thresholds=thresholds, limits=limits, accept_only=["weakening"])
    run = Run(id="", suite="", started=datetime.now(UTC), policy=policy)
    run.cases = asyncio.run(scored(suite, cases))
    if against:
        comparison = compare_with(suite, revision(files_of(against)), selection)
        run.weakenings, run.base_means = comparison.found, comparison.base_means
    decide(run)
    return run


def suites(how_many, is_wanted):
    """Each from a seed of its own, so that a failure can be run alone."""
    for seed in range(how_many):
        editor = Editor(Random(seed))
        selection = editor.pick(SELECTIONS)
        while not ((run := gate(suite := editor.suite(), selection)) and is_wanted(run)):
            pass
        yield editor, suite, selection, run


def test_an_edit_that_turns_red_to_green_is_always_listed():
    turned_green = 0
    for editor, old, selection, red in suites(SUITES, lambda run: len(run.reasons) == 1):
        for _ in range(EDITS_OF_EACH):
            run = gate(new := editor.edited(old, EDITS, red.reasons[0].cases), selection, against=old)
            if run and run.verdict == "pass":
                turned_green += 1
                assert run.weakenings, f"{selection}\n{old}\n{new}"
    assert turned_green > SUITES, "too few edits made a difference for this to prove much"


def test_tidying_a_suite_is_never_listed():
    for editor, old, selection, _ in suites(SUITES // 3, lambda run: run.verdict == "pass"):
        for _ in range(6):
            run = gate(new := editor.edited(old, TIDYING), selection, against=old)
            assert run.weakenings == [], f"{selection}\n{old}\n{new}"
