"""What the step tells the runner. Its outputs read as a failure until `verdict` is written again, last of all."""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path

import click

from evalgate.common.files import STATE_DIR, display
from evalgate.pipeline.conditions import on_github
from evalgate.pipeline.options import Finished


class StepOutputs:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._file = environ.get("GITHUB_OUTPUT")
        self._on_github = on_github(environ)
        # For a fault that leaves no run folder. A job can have several of these steps.
        self.fault_junit = STATE_DIR / f"junit-{secrets.token_hex(4)}.xml"

    def set_failing(self) -> None:
        self.set(verdict="error", junit=display(self.fault_junit), metrics="{}")

    def describe(self, finished: Finished) -> None:
        metrics = {
            name: {"score": metric.score, "threshold": metric.threshold}
            for name, metric in finished.run.metrics.items()
        }
        self.set(run_dir=display(finished.folder.path), metrics=json.dumps(metrics))

    def set_verdict(self, finished: Finished) -> None:
        self.set(junit=display(finished.folder.junit_xml), verdict=finished.run.verdict)

    def mask(self, *values: str) -> None:
        """The runner hides secrets in the log, but an input need not come from one."""
        if self._on_github:
            for word in " ".join(values).split():
                click.echo(f"::add-mask::{word.replace('%', '%25')}")

    def set(self, **values: str) -> None:
        """Each value is one line."""
        if self._file:
            with Path(self._file).open("a", encoding="utf-8") as file:
                file.writelines(f"{name.replace('_', '-')}={value}\n" for name, value in values.items())
