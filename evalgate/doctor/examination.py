"""The doctor's round: each part of a suite in turn, with no part's fault keeping another from being examined."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from evalgate.agents.http import HttpAgent
from evalgate.agents.model import ModelAgent
from evalgate.common.errors import UsageError
from evalgate.common.files import display
from evalgate.common.text import count
from evalgate.doctor.agent import Probe, examine_answer, examine_evidence, examine_traffic, examine_watch
from evalgate.doctor.finding import Finding
from evalgate.doctor.models import examine_judge, examine_prices
from evalgate.doctor.workflow import examine_workflows
from evalgate.pipeline.execution import run_interruptibly
from evalgate.pipeline.prepare import Prepared
from evalgate.providers.settings import VARIABLE, variables_in
from evalgate.record.trial import Payment
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.loader import Suite
from evalgate.trials.planning import is_judged

Section = tuple[str, list[Finding]]
_STOPS_A_RUN = "`evalgate run` would stop there too; mend it first."


def examine(prepared: Prepared, environ: Mapping[str, str], *, every_case: bool = False) -> Iterator[Section]:
    """Each section is worked out when it is asked for, so that it can be shown before the next call is made."""
    config, cases = prepared.suite.config, prepared.suite.cases
    judged, played = any(map(is_judged, cases)), any(case.has_model_as_user for case in cases)
    yield "Suite", list(_examine_suite(prepared.suite))
    payments: list[Payment] = []
    needed = _needed_variables(config, asks_the_provider=judged or played)
    agent_title = f"Agent: {prepared.run.conditions.agent}"
    with TemporaryDirectory() as scratch:
        probe = partial(Probe.run, prepared, environ=environ, every_case=every_case)
        try:
            first = probe(Path(scratch, "first"))
        except UsageError as error:
            yield agent_title, [Finding("problem", str(error), _STOPS_A_RUN)]
        else:
            yield agent_title, list(_examine_agent(first, cases))
            again = partial(probe, Path(scratch, "second"), replaying=first)
            yield "Traffic", list(examine_traffic(config, first, again, len(cases)))
            payments += [payment for trial in first.trials for payment in trial.payments]
            needed += first.key_variables
    yield "Watch", list(examine_watch(config))
    if judged:
        yield "Judge", [run_interruptibly(examine_judge(config, environ))]
    yield "Prices", list(examine_prices(config, payments, judged=judged, played=played))
    yield "Workflow", examine_workflows(config, needed)


def _examine_suite(suite: Suite) -> Iterator[Finding]:
    yield Finding("ok", f"{display(suite.config.path)} and its {count(len(suite.cases), 'case')} are valid.")


def _examine_agent(probe: Probe, cases: list[Case]) -> Iterator[Finding]:
    yield from (Finding("problem", fault, _STOPS_A_RUN) for fault in probe.finished.run.faults)
    if trial := probe.trial:
        yield from examine_answer(trial)
        if trial.turns and not trial.error:
            yield from examine_evidence(trial.turns, cases)


def _needed_variables(config: Config, *, asks_the_provider: bool) -> list[str]:
    """Those that the config shows to be needed. An agent's own code may need more."""
    agent, judge = config.agent, config.judge
    needed = variables_in(agent.headers) if isinstance(agent, HttpAgent | ModelAgent) else []
    if isinstance(agent, HttpAgent):
        needed += VARIABLE.findall(agent.http)
    if asks_the_provider or isinstance(agent, ModelAgent):
        is_local = judge.provider == "openai" and (judge.base_url or "").startswith("http://") and not judge.api_key_env
        needed += variables_in(judge.headers) if is_local else judge.secret_variables
    return needed
