"""Checks out a commit and runs the real pipeline on it, with the options that the action would give."""

import io
import sys
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from evalgate.agents import server_pool
from evalgate.common.errors import EvalgateError
from evalgate.gate.verdict import exit_code
from evalgate.github.artifacts import can_be_baseline
from evalgate.pipeline import conditions, merge, publish
from evalgate.pipeline.execution import print_failure
from evalgate.pipeline.options import Outputs, RunOptions
from evalgate.pipeline.run import run_suite
from evalgate.record import stored_trials
from evalgate.record.folder import RunFolder, StoredRun
from evalgate.trials import runner
from life.server import Server
from life.workers import forked_workers
from support.model_server import failure

KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "SEARCH_API_KEY")


class Ran(NamedTuple):
    code: int
    printed: str
    folder: RunFolder
    is_baseline: bool


@contextmanager
def machine():
    """What all the pasts of one process share. Yields a function that opens a new repository's CI."""
    with forked_workers(), Server() as server, ExitStack() as patches:
        # No verdict depends on the pages, the history database or the wait before a retry, and they take long.
        patches.enter_context(patch.object(publish, "_write_reports", lambda *_: []))
        patches.enter_context(patch.object(publish, "_remember", lambda *_: None))
        patches.enter_context(patch.object(runner, "backoff", lambda _: 0))
        patches.enter_context(patch.object(server_pool, "_IDLE_SECONDS", 0))  # its server has no background work

        @contextmanager
        def repository():
            with TemporaryDirectory() as folder, ExitStack() as stack:
                ci = CI(Path(folder).resolve(), server)
                stack.enter_context(chdir(ci.checkout))
                for module in (conditions, merge, publish, stored_trials):
                    stack.enter_context(patch.object(module, "datetime", ci))
                yield ci

        yield repository


class CI:
    _numbers = count()

    def __init__(self, folder, server):
        self._folder, self._server, self._on_disk = folder, server, {}
        self.checkout = folder / "checkout"
        self.checkout.mkdir()
        self.day = 0
        self.baseline = None

    def now(self, zone):
        return datetime.now(zone) + timedelta(days=self.day)

    def check_out(self, files):
        for name, text in files.items() - self._on_disk.items():
            (self.checkout / name).parent.mkdir(exist_ok=True)
            (self.checkout / name).write_text(text)
        self._on_disk = files

    def new_folder(self):
        return self._folder / f"run{next(self._numbers)}"

    def run(self, model, *, out=None, keys=KEYS, fork=False, **options):
        """On a `fork` the variables of the `keys` are set, but empty."""
        key = f"fake-key-{next(self._numbers):010}"

        def respond(request):  # a client that timed out can leave a request behind for the next run
            is_ours = key in request.headers.get("x-api-key", request.headers.get("authorization", ""))
            return model.respond(request) if is_ours else failure(401, "Invalid key.")

        self._server.respond = respond
        environ = {
            "ANTHROPIC_BASE_URL": self._server.url,
            "OPENAI_BASE_URL": f"{self._server.url}/v1",
            "EVALGATE_PYTHON": sys.executable,
            **dict.fromkeys(keys, "" if fork else key),
        }

        def start(outputs):
            baseline = self.baseline and StoredRun.read(self.baseline)
            given = RunOptions(outputs=outputs, baseline=baseline, no_cache=True, **options)
            return run_suite(given, environ)

        return self._finish(start, out)

    def merge(self, shards, **options):
        return self._finish(lambda outputs: merge.merge_runs([each.folder for each in shards], outputs, **options))

    def _finish(self, start, out=None):
        out, printed = out or self.new_folder(), io.StringIO()
        with redirect_stdout(printed), redirect_stderr(printed):
            try:
                run = start(Outputs(out=out)).run
                code, is_baseline = exit_code(run), can_be_baseline(run)
            except EvalgateError as error:
                code, is_baseline = print_failure(error, {}), False
        if "evalgate itself failed" in printed.getvalue():  # which must not be taken for a rightly red run
            raise RuntimeError(printed.getvalue())
        return Ran(int(code), printed.getvalue(), RunFolder(out), is_baseline)
