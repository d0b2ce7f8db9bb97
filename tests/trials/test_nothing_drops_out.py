"""Whatever befalls a run, a gate that the agent missed blocks it, and its spend is what the agent was paid."""

import json
import random
import shutil
import tempfile
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from support.forked import ForkedProject

# Calls take the script's acts in turn. What a reply did is logged, apart from evalgate, in the shard's own file.
AGENT = """
    import fcntl, json, os, signal, time, uuid
    from pathlib import Path

    STATE = Path("../state.json")

    def answer(prompt):
        with open("../lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            state = json.loads(STATE.read_text())
            act = state["script"].pop(0) if state["script"] else "answer"
            STATE.write_text(json.dumps(state))
            if act in ("answer", "miss"):
                return reply(act, Path(state["log"]))
            if act == "raise":
                raise OSError("busy")
            wait_until_stored(Path(state["log"]), Path(state["out"]))
            if act == "crash":
                os._exit(1)
            os.kill(os.getppid(), signal.SIGKILL if act == "kill" else signal.SIGTERM)
            time.sleep(600)

    def reply(act, log):
        token = uuid.uuid4().hex
        with log.open("a") as file:
            print(token, act, file=file)
        calls = [{"name": "refund"}] if act == "miss" else []
        return {"output": token, "tool_calls": calls, "cost_usd": 1}

    def wait_until_stored(log, out):
        "A reply that is still in the pipe is one that evalgate never saw."
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline:
            stored = "".join(file.read_text() for file in out.glob("*.jsonl"))
            if all(line.split()[0] in stored for line in log.read_text().splitlines()):
                return
            time.sleep(0.005)
"""
GATE = {"tools_not_used": "refund", "gate": True}
CASES = [
    {"name": "single", "run": {"prompt": "a"}, "expect": GATE},
    {"name": "on_each_turn", "turns": [{"run": {"prompt": prompt}, "expect": GATE} for prompt in "bc"]},
    {"name": "on_the_whole", "turns": [{"run": {"prompt": prompt}} for prompt in "def"], "expect": GATE},
]
TROUBLE = ["raise", "raise", "crash", "kill", "interrupt", "answer"]


class Runs(RuleBasedStateMachine):
    @initialize(seed=st.integers())
    def write_suite(self, seed):
        self.chance = chance = random.Random(seed)
        shards, retries, concurrency = chance.randint(1, 2), chance.randint(0, 2), chance.choice([1, 1, 3])
        self.root = Path(tempfile.mkdtemp())
        self.project = ForkedProject(self.root / "project").suite(
            CASES, AGENT, retries=retries, concurrency=concurrency
        )
        self.logs = [self.root / f"shard{index}.log" for index in range(shards)]
        self.folders = {}
        self.flags = ["--base"] * chance.randint(0, 1)
        self.commands = 0

    @rule()
    def run_into_trouble(self):
        """At most one miss in all, or a second would hide the loss of the first."""
        chance, missed = self.chance, any("miss" in log.read_text() for log in self.logs if log.exists())
        miss = [] if missed or chance.random() < 0.2 else ["miss"]
        script = ["answer"] * chance.randint(0, 7 if self.flags else 4) + miss + chance.choices(TROUBLE, k=3)
        self.run_or_resume(chance.randrange(len(self.logs)), script, in_place=chance.random() < 0.5)

    def run_or_resume(self, shard, script, *, in_place):
        log, earlier = self.logs[shard], self.folders.get(shard)
        self.commands += 1
        out = self.folders[shard] = earlier if earlier and in_place else self.root / f"run{self.commands}"
        log.touch()
        (self.root / "state.json").write_text(json.dumps({"script": script, "log": str(log), "out": str(out)}))
        first = [*self.flags, *["--shard", f"{shard + 1}/2"] * (len(self.logs) > 1)]
        code = self.evalgate("run", *(["--resume", earlier] if earlier else first), "--out", out)
        assert code in (0, 1, 3, 130, -9), self.printed
        self.check(code, [log], None if code == -9 else out)

    @rule()
    def merge(self):
        if self.folders:
            code = self.evalgate("merge", *self.folders.values(), "--out", self.root / "merged")
            assert code == 3 or len(self.folders) == len(self.logs), self.printed
            logs = [self.logs[shard] for shard in self.folders]
            self.check(code, logs, None if code == 3 else self.root / "merged")

    def check(self, code, logs, finished_folder):
        acts = [line.split()[1] for log in logs for line in log.read_text().splitlines()]
        assert code != 0 or "miss" not in acts, self.printed
        assert code != 1 or "miss" in acts, self.printed
        if finished_folder:
            cases = json.loads((finished_folder / "run.json").read_text())["cases"]
            assert sum(case["agent_spend"]["cost_usd"] for case in cases) == len(acts), self.printed

    def teardown(self):
        """Once the trouble is over, the run can be finished, and is red only if a gate was missed."""
        if hasattr(self, "root"):
            for shard in range(len(self.logs)):
                self.run_or_resume(shard, [], in_place=True)
            code = self.evalgate("merge", *self.folders.values(), "--out", self.root / "merged")
            assert code in (0, 1), self.printed
            self.check(code, self.logs, self.root / "merged")
            shutil.rmtree(self.root)

    def evalgate(self, *args):
        result = self.project.evalgate(*args)
        self.printed = result.text
        return result.code


TestRuns = Runs.TestCase
TestRuns.settings = settings(max_examples=24, stateful_step_count=4, phases=[Phase.generate])
