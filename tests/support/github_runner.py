"""Plays the runner: checks a workflow run's commit out into a new workspace, and starts the action there."""

import json
import subprocess
import sys
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from support.github_server import read_outputs
from support.project import REPO, clean_environment

ENTRYPOINT = [sys.executable, "-I", str(REPO / "entrypoint.py")]
ON_THE_HOST = {"ACTIONS_RUNTIME_TOKEN": "", "ACTIONS_RESULTS_URL": ""}


@dataclass
class Step:
    workspace: Path
    environ: dict
    code: int | None = None
    log: str = ""

    @property
    def outputs(self):
        return read_outputs(Path(self.environ["GITHUB_OUTPUT"]))

    @property
    def result(self):
        return self.code, self.outputs["verdict"]

    @property
    def summary(self):
        return Path(self.environ["GITHUB_STEP_SUMMARY"]).read_text()

    @property
    def junit(self):
        return (self.workspace / self.outputs["junit"]).read_text()

    @property
    def run(self):
        return json.loads((self.workspace / self.outputs["run-dir"] / "run.json").read_text())

    @property
    def reasons(self):
        return {reason["kind"] for reason in self.run["reasons"]}


class Runner:
    def __init__(self, server, folder):
        self.server = server
        self._jobs = (folder / f"job{number}" for number in count(1))

    def prepare(self, run, env=None, **inputs):
        """Inputs are spelt as for a container: `report_only` becomes INPUT_REPORT-ONLY."""
        job = next(self._jobs)
        workspace = job / "workspace"
        workspace.mkdir(parents=True)
        for name, content in self.server.repo.commits[run.sha].files.items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_bytes(content)
        inputs = {"github_token": self.server.token, **inputs}
        environ = {
            **clean_environment(GITHUB_WORKSPACE=str(workspace), RUNNER_TEMP=str(job)),
            **self.server.environ(run, job),
            **{f"INPUT_{name.upper().replace('_', '-')}": value for name, value in inputs.items()},
            **(env or {}),
        }
        return Step(workspace, environ)

    def start(self, step):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        return subprocess.Popen(ENTRYPOINT, cwd=step.workspace, env=step.environ, stdin=subprocess.DEVNULL, **output)

    def finish(self, step, process):
        step.log, step.code = process.communicate(timeout=180)[0], process.returncode
        return step

    def __call__(self, run, env=None, **inputs):
        step = self.prepare(run, env, **inputs)
        return self.finish(step, self.start(step))
