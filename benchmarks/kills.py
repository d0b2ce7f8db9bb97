"""Kills real runs at random moments, from start-up to the reports, and checks what each leaves behind. Linux only.

    python benchmarks/kills.py [--kills 100] [--seed 0]

Prints how the runs ended and every broken promise, and exits 1 if there is one.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle, islice, pairwise, product
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.model_server import ModelServer

CASES = [f"case_{number}" for number in range(12)]
CONCURRENCY = 3
PATIENCE_SECONDS = 5
AGENTS = {
    "python": {"agent": "agent:answer"},
    "command": {"agent": {"command": ["sh", "agent.sh", "{prompt}"]}},
    "replayed": {"agent": "agent:ask_the_model", "traffic": "replay"},
}
# Each starts one child in its own process group and one that leaves it, as a browser does.
FILES = {
    "agent.py": """
import json, os, subprocess, time, urllib.request
def answer(prompt):
    with open("calls", "a") as calls:
        calls.write(prompt + "\\n")
    children = [subprocess.Popen(["sleep", "600"], start_new_session=leaves) for leaves in (False, True)]
    time.sleep(0.05)
    for child in children:
        child.kill()
        child.wait()
    return prompt
def ask_the_model(prompt):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": answer(prompt)}]}).encode()
    with urllib.request.urlopen(os.environ["MODEL_URL"] + "/v1/chat/completions", body) as response:
        return json.load(response)["choices"][0]["message"]["content"]
""",
    "agent.sh": 'echo "$1" >> calls; sleep 600 & setsid sleep 600 & sleep 0.05; kill $!; echo "$1"',
    "evals/cases.yaml": "".join(
        f"- {{name: {name}, run: {{prompt: {name}}}, expect: {{equals: {name}}}}}\n" for name in CASES
    ),
}


def lines(path):
    """The whole ones."""
    return path.read_text().split("\n")[:-1] if path.exists() else []


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.002)


class Project:
    def __init__(self, path, agent, model, baseline=None):
        self.path, self.out, self.model = path.resolve(), path / "out", model
        self.flags = ["--baseline", baseline] if baseline and agent == "replayed" else []
        config = json.dumps({"evals": {**AGENTS[agent], "concurrency": CONCURRENCY}})
        (path / "evals").mkdir(parents=True)
        for name, text in {**FILES, "evalgate.yaml": config}.items():
            (path / name).write_text(text)

    def start(self, *flags):
        with (self.path / "printed").open("w") as printed:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "evalgate", "run", "--out", "out", *self.flags, *flags],
                cwd=self.path,
                env={"PATH": os.environ["PATH"], "VIRTUAL_ENV": sys.prefix, "MODEL_URL": self.model.url},
                stdout=printed,
                stderr=printed,
                start_new_session=True,
            )

    def reach(self, phase):
        has_begun = {
            "start-up": lambda: True,
            "trials": lambda: (self.out / "run.json").exists(),
            "reports": lambda: len(lines(self.out / "trials.jsonl")) == len(CASES),
            "end": lambda: False,
        }[phase]
        wait_until(lambda: has_begun() or self.process.poll() is not None)
        return time.monotonic()

    def finished(self):
        trials = map(json.loads, lines(self.out / "trials.jsonl"))
        return [trial["case"] for trial in trials if trial["status"] == "pass"]

    def verdict(self):
        try:
            return json.loads((self.out / "run.json").read_text())["verdict"]
        except FileNotFoundError:
            return None
        except ValueError:
            return "half-written"

    def has_reports(self, *, green):
        junit, summary, page = (self.out / name for name in ("junit.xml", "summary.md", "report.html"))
        if not (junit.exists() and summary.exists() and page.exists()):
            return False
        return page.read_text().rstrip().endswith("</script>") and ("<error" not in junit.read_text()) == green

    def is_whole(self):
        return self.verdict() == "pass" and sorted(self.finished()) == sorted(CASES) and self.has_reports(green=True)

    def processes(self):
        """Those that work in this folder, which only the run's descendants do."""
        found = []
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with suppress(OSError):
                if link.readlink() == self.path:
                    found.append(int(link.parent.name))
        return found

    def end_survivors(self):
        wait_until(lambda: not self.processes(), seconds=1)
        survivors = self.processes()
        for pid in survivors:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return survivors


def time_phases(project):
    project.start()
    phases = ["start-up", "trials", "reports", "end"]
    times = [project.reach(phase) for phase in phases]
    if not project.is_whole():
        sys.exit(f"an undisturbed run does not pass:\n{(project.path / 'printed').read_text()}")
    return {phase: end - start for phase, (start, end) in zip(phases, pairwise(times), strict=False)}


def kill(project, stop, phase, delay):
    """Returns the seconds that the run took to end, and whether each promise held."""
    project.start()
    project.reach(phase)
    time.sleep(delay)
    stored, sent = project.finished(), time.monotonic()
    project.process.send_signal(stop)
    wait_until(lambda: project.process.poll() is not None, 2 * PATIENCE_SECONDS)
    seconds = time.monotonic() - sent
    survivors = project.end_survivors()
    code, verdict, finished = project.process.wait(), project.verdict(), project.finished()
    called, printed = lines(project.path / "calls"), (project.path / "printed").read_text()
    promises = {
        "run.json is red, or the run is whole": verdict in (None, "error") or project.is_whole(),
        "only a whole run exits 0": code != 0 or project.is_whole(),
        "finished trials survive": set(stored) <= set(finished) and len(called) - len(finished) <= CONCURRENCY,
    }
    if stop != signal.SIGKILL:
        promises |= {
            "it ends in time": seconds < PATIENCE_SECONDS,
            "no child outlives it": not survivors,
            # Until it reaches evalgate's code, the interpreter deals with a signal in its own way.
            "there is no traceback": "Traceback" not in printed or f"evalgate{os.sep}" not in printed,
            "a cut run exits 130 with reports": verdict != "error"
            or (code == 130 and project.has_reports(green=False)),
        }
    return seconds, promises


def resume(project):
    left = sorted(set(CASES) - set(project.finished()))
    (project.path / "calls").write_text("")
    project.start("--resume", "out")
    return {
        "--resume completes the run": project.process.wait() == 0 and project.is_whole(),
        "--resume runs only what is left": sorted(lines(project.path / "calls")) == left,
    }


def main(kills, seed, folder, model):
    chance, endings, violations, slowest = random.Random(seed), Counter(), 0, 0
    lengths = {agent: time_phases(Project(folder / agent, agent, model)) for agent in AGENTS}
    model.respond = lambda request: "asked again"  # which fails the case, so every later trial has to be replayed
    plans = product(AGENTS, lengths["python"], (signal.SIGINT, signal.SIGTERM, signal.SIGKILL))
    for number, (agent, phase, stop) in enumerate(islice(cycle(plans), kills)):
        project = Project(folder / str(number), agent, model, baseline=folder / "replayed/out")
        delay = chance.random() * lengths[agent][phase]
        seconds, promises = kill(project, stop, phase, delay)
        code, verdict, printed = project.process.returncode, project.verdict(), lines(project.path / "printed")
        if verdict == "error":
            promises |= resume(project)
        endings[stop.name, code, verdict or "none"] += 1
        slowest = max(slowest, seconds)
        if broken := [promise for promise, held in promises.items() if not held]:
            violations += 1
            print(f"{stop.name} {delay:.3f} s into {phase}, {agent} agent, exit {code}. Broken: {'; '.join(broken)}")
            print(*(f"    {line}" for line in printed[-12:]), sep="\n", flush=True)
    for (name, code, verdict), runs in sorted(endings.items()):
        print(f"{runs:4}  {name:8} exit {code:<4} verdict {verdict}")
    print(f"{kills} kills, {violations} with a violation; the slowest ending took {slowest:.2f} s")
    return int(violations > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as temporary, ModelServer(lambda request: request.text) as echo:
        sys.exit(main(**vars(parser.parse_args()), folder=Path(temporary), model=echo))
