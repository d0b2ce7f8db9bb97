"""Memory does not follow the number of recorded trials."""

import subprocess
import sys

import pytest

from support.shop import open_shop, order_case

# The real command with the collector off, as it nearly is in a run, so that only a tape in no cycle is freed.
COUNTING_TAPES = """
import gc, runpy
from evalgate.traffic.recording import RecordingWriter
from evalgate.traffic.tape import Tape
gc.disable()
add = RecordingWriter.add
def counting(writer, tape):
    with open("alive", "a") as file:
        print(sum(type(each) is Tape for each in gc.get_objects()), file=file)
    add(writer, tape)
RecordingWriter.add = counting
runpy.run_module("evalgate", run_name="__main__")
"""
SOURCE = """
    import json, sys
    from by_hand import on_urllib as answer
    if __name__ == "__main__": print(answer(json.load(sys.stdin)["prompt"]))
"""
TRIALS = 12


@pytest.mark.parametrize(
    "agent", ["agent:answer", {"command": [sys.executable, "-S", "agent.py"]}], ids=["python", "command"]
)
def test_a_tape_is_freed_when_its_trial_ends(project, model, agent):
    open_shop(project, [order_case(number) for number in range(TRIALS)], agent, SOURCE, concurrency=1)
    for flags in (["--out", "main"], ["--baseline", "main"]):
        command = [sys.executable, "-I", "-c", COUNTING_TAPES, "run", *flags]
        subprocess.run(command, cwd=project.path, env=project.env | model.env, check=True, timeout=120)
        alive = list(map(int, (project.path / "alive").read_text().split()))
        (project.path / "alive").unlink()
        assert len(alive) == TRIALS
        assert min(alive[-3:]) <= max(alive[:3]), alive
