"""Time whole evalgate processes beside pydantic-evals and promptfoo, on the same work, in one run.

    python benchmarks/speed.py --pydantic-evals PEERS/bin/python --promptfoo PEERS/node_modules/.bin/promptfoo

Each tool reads its cases from a YAML file and writes its reports, with its cache off. The tools take turns, and each
figure is a median. A peer that is not named is left out. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import yaml

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.model_server import KEY
from support.project import NOWHERE, REPO, clean_environment

JUDGE_FLOOR = 3.2  # ten waves of 20 verdicts at 300 ms, after the first agent call
ECHO = "def answer(prompt):\n    return prompt\n"
SLOW = "import time\ndef answer(prompt):\n    time.sleep(0.2)\n    return prompt\n"
WORDY = "def answer(prompt):\n    return prompt + ' and so on' * 50_000\n"

PYDANTIC_EVALS = """
import re
from dataclasses import dataclass
from pydantic_evals import Dataset
from pydantic_evals.evaluators import Evaluator

@dataclass
class Matches(Evaluator):
    pattern: str
    def evaluate(self, ctx): return bool(re.search(self.pattern, ctx.output))

@dataclass
class NotContains(Evaluator):
    value: str
    def evaluate(self, ctx): return self.value not in ctx.output

async def answer(prompt): return prompt

dataset = Dataset[str, str, None].from_file("dataset.yaml", custom_evaluator_types=[Matches, NotContains])
report = dataset.evaluate_sync(answer, max_concurrency=20, progress=False)
report.print()
assert not report.failures and report.averages().assertions == 1
"""
PROMPTFOO_AGENT = """
module.exports = class {
  id() { return "agent"; }
  async callApi(prompt) { await new Promise((done) => setTimeout(done, 200)); return { output: prompt }; }
};
"""


@dataclass
class Job:
    """One tool's command on one piece of work, and its measurements."""

    command: list[str]
    folder: Path
    env: dict[str, str]
    seconds: float = 0
    mib: float = 0


def write(folder: Path, files: dict[str, object]) -> Path:
    folder.mkdir()
    for name, content in files.items():
        text = content if isinstance(content, str) else yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False)
        (folder / name).write_text(text)
    return folder


def prompt(number: int) -> str:
    return f"Where is order {number}? It was due on Friday."


def evalgate(folder: Path, cases: int, expect: dict[str, str], agent: str = ECHO, **env: str) -> Job:
    listed = [{"name": f"case_{n}", "run": {"prompt": prompt(n)}, "expect": dict(expect)} for n in range(cases)]
    config = {"evals": {"agent": "agent:answer", "cases": "cases.yaml"}}
    write(folder, {"evalgate.yaml": config, "cases.yaml": listed, "agent.py": agent})
    return Job([str(Path(sys.executable).with_name("evalgate")), "run", "--no-cache"], folder, clean_environment(**env))


def pydantic_evals(folder: Path, python: str, cases: int, expect: dict[str, str]) -> Job:
    names = {"contains": "Contains", "matches": "Matches", "not_contains": "NotContains"}
    listed = [
        {"name": f"case_{n}", "inputs": prompt(n), "evaluators": [{names[key]: value} for key, value in expect.items()]}
        for n in range(cases)
    ]
    write(folder, {"dataset.yaml": {"name": "speed", "cases": listed}, "evaluate.py": PYDANTIC_EVALS})
    return Job([python, "evaluate.py"], folder, clean_environment())


def promptfoo(folder: Path, program: str, cases: int, judge: str) -> Job:
    grader = {"id": "anthropic:messages:claude-sonnet-5-5", "config": {"apiBaseUrl": judge}}
    tests = [
        {"vars": {"ask": prompt(n)}, "assert": [{"type": "llm-rubric", "value": "It asks."}]} for n in range(cases)
    ]
    config = {
        "prompts": ["{{ask}}"],
        "providers": ["file://agent.cjs"],
        "defaultTest": {"options": {"provider": grader}},
    }
    write(folder, {"promptfooconfig.yaml": {**config, "tests": tests}, "agent.cjs": PROMPTFOO_AGENT})
    switches = {f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")}
    # Anything that it would still send elsewhere goes to a closed port on loopback.
    proxies = {"HTTP_PROXY": NOWHERE, "HTTPS_PROXY": NOWHERE, "NO_PROXY": "127.0.0.1"}
    env = clean_environment(ANTHROPIC_API_KEY=KEY, PROMPTFOO_CONFIG_DIR=str(folder / "state"), **switches, **proxies)
    return Job([program, "eval", "--no-cache", "--max-concurrency", "20", "--output", "results.json"], folder, env)


@contextmanager
def judge_server(*reply: str) -> Iterator[str]:
    command = [sys.executable, REPO / "tests/support/model_server.py", "0.3", *reply]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()


def run_once(job: Job) -> tuple[float, float]:
    """Seconds, and the peak memory of its largest process in MiB. GNU time reports it untouched by this one's own."""
    command = ["/usr/bin/time", "--format=%M", "--output=peak", *job.command]
    with (job.folder / "output").open("wb") as output:
        started = time.perf_counter()
        done = subprocess.run(
            command, cwd=job.folder, env=job.env, stdout=output, stderr=output, stdin=subprocess.DEVNULL
        )
        seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"{job.command[0]} did not pass:\n{(job.folder / 'output').read_text()[-2000:]}")
    return seconds, int((job.folder / "peak").read_text()) / 1024


def measure(title: str, jobs: dict[str, Job], repeats: int) -> None:
    rounds = [{name: run_once(job) for name, job in jobs.items()} for _ in range(repeats)]
    print(f"\n{title} (median of {repeats})")
    for name, job in jobs.items():
        job.seconds, job.mib = map(median, zip(*(each[name] for each in rounds), strict=True))
        print(f"  {name:<24}{job.seconds:8.2f} s{job.mib:8.0f} MiB", flush=True)


def target(what: str, value: float, *, at_least: float = 0, at_most: float = float("inf")) -> bool:
    met = at_least <= value <= at_most
    bound = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
    print(f"  {what}: {value:.2f}, {bound}: {'met' if met else 'MISSED'}", flush=True)
    return met


def one_case(work: Path, peers: argparse.Namespace) -> Iterator[bool]:
    expect = {"contains": "order"}
    jobs = {"evalgate": evalgate(work / "one", 1, expect)}
    if peers.pydantic_evals:
        jobs["pydantic-evals"] = pydantic_evals(work / "one-peer", peers.pydantic_evals, 1, expect)
    measure("1 case", jobs, 11)
    if peers.pydantic_evals:
        yield target("times quicker", jobs["pydantic-evals"].seconds / jobs["evalgate"].seconds, at_least=2)


def many_cases(work: Path, peers: argparse.Namespace) -> Iterator[bool]:
    expect = {"contains": "order", "matches": r"\d+", "not_contains": "sorry"}
    small, large = evalgate(work / "many", 10_000, expect), evalgate(work / "most", 100_000, expect)
    jobs = {"evalgate": small, "evalgate, 100,000 cases": large}
    if peers.pydantic_evals:
        jobs["pydantic-evals"] = pydantic_evals(work / "many-peer", peers.pydantic_evals, 10_000, expect)
    measure("10,000 cases", jobs, 3)
    if peers.pydantic_evals:
        yield target("times quicker", jobs["pydantic-evals"].seconds / small.seconds, at_least=3)
    print(f"  100,000 cases, times the time of 10,000: {large.seconds / small.seconds:.1f}")
    yield target("100,000 cases, MiB", large.mib, at_most=1024)


def judged_cases(work: Path, peers: argparse.Namespace) -> Iterator[bool]:
    with judge_server() as ours, judge_server(json.dumps({"reason": "It does.", "pass": True, "score": 1})) as theirs:
        env = {"ANTHROPIC_BASE_URL": ours, "ANTHROPIC_API_KEY": KEY}
        jobs = {"evalgate": evalgate(work / "judged", 200, {"judge": "It asks."}, SLOW, **env)}
        if peers.promptfoo:
            jobs["promptfoo"] = promptfoo(work / "judged-peer", peers.promptfoo, 200, theirs)
        measure("200 judged cases", jobs, 5)
    yield target("times the floor", jobs["evalgate"].seconds / JUDGE_FLOOR, at_most=1.8)
    if peers.promptfoo:
        yield target("times quicker", jobs["promptfoo"].seconds / jobs["evalgate"].seconds, at_least=1)


def long_transcripts(work: Path, _peers: argparse.Namespace) -> Iterator[bool]:
    few, more = (evalgate(work / f"long-{cases}", cases, {"matches": "order"}, WORDY) for cases in (100, 1000))
    measure("Replies of 0.5 MB", {"evalgate, 50 MB": few, "evalgate, 500 MB": more}, 1)
    yield target("times the memory", more.mib / few.mib, at_most=1.25)


def main() -> None:
    benchmarks = {each.__name__: each for each in (one_case, many_cases, judged_cases, long_transcripts)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pydantic-evals", metavar="PYTHON", type=os.path.abspath, help="a Python that has it")
    parser.add_argument("--promptfoo", metavar="PROGRAM", type=os.path.abspath)
    parser.add_argument("--only", choices=benchmarks, action="append")
    arguments = parser.parse_args()
    with TemporaryDirectory() as work:
        met = [each for name in arguments.only or benchmarks for each in benchmarks[name](Path(work), arguments)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
