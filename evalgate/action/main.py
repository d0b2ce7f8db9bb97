"""One step of a workflow, from its inputs to its exit code."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from evalgate.action.job import Inputs, Job, in_container
from evalgate.action.publishing import StepOutputs, comment_on_run, commenting_on_faults, handing_back, upload
from evalgate.action.running import merge, run
from evalgate.gate.verdict import exit_code
from evalgate.pipeline.announce import announce, guarded


def main(environ: Mapping[str, str]) -> int:
    outputs = StepOutputs(environ)
    with handing_back(Path.cwd()) if in_container(environ) else nullcontext():
        return guarded(lambda: _step(environ, outputs), environ, outputs.fault_junit)


def _step(environ: Mapping[str, str], outputs: StepOutputs) -> int:
    outputs.set_failing()
    inputs = Inputs.read(environ)
    outputs.mask(inputs.anthropic_api_key, inputs.github_token)
    job = Job.of(inputs, environ)
    with commenting_on_faults(job), TemporaryDirectory() as scratch:
        job.check()
        finished = (merge if inputs.merge else run)(job, Path(scratch))
        outputs.describe(finished)
        if finished.run.interrupted:
            job.github.transport.hurry()
        artifact_url = upload(job, finished, outputs)
        comment_on_run(job, finished.run, artifact_url)
        announce(finished, environ, artifact_url)
    outputs.set_verdict(finished)
    return exit_code(finished.run)
