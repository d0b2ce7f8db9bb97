"""The doctor's round: each part of a suite in turn, with no part's fault keeping another from being examined."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from evalgate.agents.http import HttpAgent
from evalgate.agents.model import ModelAgent
from evalgate.common.errors import UsageError
from evalgate.common.files import display
from evalgate.common.text import count
from evalgate.doctor.agent import examine_answer, examine_evidence
from evalgate.doctor.finding import Finding
from evalgate.doctor.models import examine_judge, examine_prices
from evalgate.doctor.probe import probe
from evalgate.doctor.watch import examine_watch
from evalgate.doctor.workflow import examine_workflows
from evalgate.pipeline.execution import run_interruptibly
from evalgate.pipeline.prepare import Prepared
from evalgate.providers.headers import VARIABLE, variables_in
from evalgate.record.trial import Trial
from evalgate.sampling.planning import is_judged
from evalgate.suite.config import Config

Section = tuple[str, list[Finding]]


def examine(prepared: Prepared, environ: Mapping[str, str]) -> Iterator[Section]:
    """Each section is worked out when it is asked for, so that it can be shown before the next call is made."""
    config, cases = prepared.suite.config, prepared.suite.cases
    judged = any(map(is_judged, cases))
    yield "Suite", [Finding("ok", f"{display(config.path)} and its {count(len(cases), 'case')} are valid.")]
    with TemporaryDirectory() as scratch:
        trial, findings = _ask_the_agent(prepared, Path(scratch), environ)
        yield "Agent", findings
    yield "Watch", list(examine_watch(config))
    if judged:
        yield "Judge", [run_interruptibly(examine_judge(config, environ))]
    yield "Prices", list(examine_prices(config, trial.payments if trial else [], judged=judged))
    yield "Workflow", examine_workflows(config, _needed_variables(config, judged=judged))


def _ask_the_agent(prepared: Prepared, out: Path, environ: Mapping[str, str]) -> tuple[Trial | None, list[Finding]]:
    advice = "`evalgate run` would stop there too; mend it first."
    try:
        finished = probe(prepared, out, environ)
    except UsageError as error:
        return None, [Finding("problem", str(error), advice)]
    findings = [Finding("problem", fault, advice) for fault in finished.run.faults]
    trial = next((each for each in finished.folder.trials() if not each.unfinished), None)
    if trial:
        findings += examine_answer(trial)
        if trial.turns and not trial.error:
            findings += examine_evidence(trial.turns, prepared.suite.cases)
    return trial, findings


def _needed_variables(config: Config, *, judged: bool) -> list[str]:
    """Those that the config shows to be needed. An agent's own code may need more."""
    agent, judge = config.agent, config.judge
    needed = variables_in(agent.headers) if isinstance(agent, HttpAgent | ModelAgent) else []
    if isinstance(agent, HttpAgent):
        needed += VARIABLE.findall(agent.http)
    if judged or isinstance(agent, ModelAgent):
        is_local = judge.provider == "openai" and (judge.base_url or "").startswith("http://") and not judge.api_key_env
        needed += variables_in(judge.headers) if is_local else judge.secret_variables
    return needed
