"""A user's folder, and the real `evalgate` command run in it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

REPO = Path(__file__).parents[2]
EVALGATE = [sys.executable, "-I", "-m", "evalgate"]
ECHO_AGENT = "def answer(prompt):\n    return prompt\n"

# Nothing listens here, so a test that forgets its fake server fails on loopback.
NOWHERE = "http://127.0.0.1:9"


def clean_environment(**extra):
    """No key, CI variable or git identity of the machine that runs the tests."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "SYSTEMROOT", "TMPDIR") if name in os.environ}
    nowhere = dict.fromkeys(("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GITHUB_API_URL"), NOWHERE)
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    return {**kept, **nowhere, **identity, "VIRTUAL_ENV": sys.prefix, "PYTHONUTF8": "1", **extra}


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def run(self):
        return json.loads((self.folder / "run.json").read_text())

    @property
    def cases(self):
        return {case["name"]: case for case in self.run["cases"]}

    @property
    def statuses(self):
        return {name: case["status"] for name, case in self.cases.items()}

    @property
    def trials(self):
        return [json.loads(line) for line in (self.folder / "trials.jsonl").read_bytes().splitlines()]


class Project:
    def __init__(self, path):
        self.path = path
        self.env = clean_environment()
        self._runs = 0
        path.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return file

    def suite(self, cases, source=ECHO_AGENT, **config):
        """Write `agent.py`, the cases (YAML text, or data) and a config with these keys."""
        self.write("agent.py", source)
        self.write("evals/cases.yaml", cases if isinstance(cases, str) else json.dumps(cases, indent=1))
        self.write("evalgate.yaml", json.dumps({"evals": {"agent": "agent:answer", **config}}, indent=1))
        return self

    def evalgate(self, *args, env=None, folder=None):
        done = subprocess.run(
            [*EVALGATE, *map(str, args)],
            cwd=self.path,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )
        return Result(done.returncode, done.stdout, done.stderr, folder or self.path)

    def run(self, *args, env=None, command="run"):
        """Run the gate into a new folder."""
        self._runs += 1
        folder = self.path.parent / f"{self.path.name}-run{self._runs}"
        return self.evalgate(command, *args, "--out", folder, env=env, folder=folder)

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.path, env=self.env, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    def commit(self, message="change"):
        if not (self.path / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")
