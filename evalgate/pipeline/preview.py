"""`evalgate run --dry`: what a run would do, and what that would cost."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from evalgate.common.text import count
from evalgate.gate.verdict import Exit
from evalgate.pipeline.forecast import Forecast, forecast
from evalgate.pipeline.options import RunOptions
from evalgate.pipeline.prepare import Prepared, prepare
from evalgate.reports.console import Console, print_json
from evalgate.reports.terminal import print_notices, print_weakenings
from evalgate.reports.wording import dollars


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
