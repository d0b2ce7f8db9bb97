"""Time the dashboard's first page, over HTTP from the real `evalgate serve`, with 100 and with 1,000 stored runs.

    python benchmarks/dashboard.py

Exits 1 if ten times the history takes twice as long.
"""

import random
import sys
import time
from contextlib import ExitStack, chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import urlopen

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from evalgate.history.store import remember
from evalgate.record.folder import RUNS_DIR, RunFolder
from support.pages import serving
from support.past_runs import run
from support.project import Project

SIZES = (100, 1000)
CASES = 200
REQUESTS = 30


def project_with(runs: int, path: Path) -> Project:
    project, chance = Project(path), random.Random(0)
    with chdir(path):
        for number in range(runs):
            record = run(number, {f"case_{n}": str(int(chance.random() < 0.95)) for n in range(CASES)})
            remember(record, RunFolder(RUNS_DIR / record.id))
    return project


def seconds_to_get(address: str) -> float:
    started = time.perf_counter()
    with urlopen(address) as response:
        response.read()
    return time.perf_counter() - started


def main() -> int:
    with TemporaryDirectory() as scratch, ExitStack() as servers:
        addresses = [servers.enter_context(serving(project_with(size, Path(scratch, str(size))))) for size in SIZES]
        # In turns, so that other work on the machine slows both alike.
        rounds = [[seconds_to_get(address) for address in addresses] for _ in range(REQUESTS)]
    small, large = medians = [median(times) for times in zip(*rounds, strict=True)]
    for size, seconds in zip(SIZES, medians, strict=True):
        print(f"{size:>5,} runs of {CASES} cases: {seconds * 1000:.0f} ms")
    print(f"ratio {large / small:.2f}, which has to be under 2")
    return int(large / small >= 2)


if __name__ == "__main__":
    sys.exit(main())
