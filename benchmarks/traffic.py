"""What it costs to observe an agent's model calls: time for each call, and memory beside the size of the recording.

    python benchmarks/traffic.py

The agent times its own calls to a loopback model that answers at once. Exits 1 if a target is missed.
"""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.model_server import KEY
from support.project import EVALGATE, REPO, Project

MOST_ADDED_MS = 5
MOST_GROWTH = 1.25  # of memory, for ten times the calls

# No two requests share their text, so nothing can be stored once for all. A real agent pauses for its model.
AGENT = """
    import http.client, json, os, random, sys, time, urllib.parse
    def answer(prompt):
        seed, calls, size, pause = prompt.split()
        url, times = urllib.parse.urlsplit(os.environ["ANTHROPIC_BASE_URL"]), []
        for number in range(int(calls)):
            text = random.Random(f"{seed} {number}").randbytes(int(size) // 2).hex()
            body = json.dumps({"model": "claude-haiku-4-5", "messages": [{"role": "user", "content": text}]})
            time.sleep(float(pause))
            began = time.perf_counter()
            connection = http.client.HTTPConnection(url.netloc)
            connection.request("POST", f"{url.path}/v1/messages", body, {"x-api-key": os.environ["ANTHROPIC_API_KEY"]})
            assert json.load(connection.getresponse())["content"]
            times.append(time.perf_counter() - began)
        return "took " + " ".join(map(str, times))
    if __name__ == "__main__":
        print(answer(json.load(sys.stdin)["prompt"]))
"""
MATCHED = """
    import datetime, http.client, json, os, random, time, urllib.parse, uuid
    def answer(prompt):
        url, times = urllib.parse.urlsplit(os.environ["ANTHROPIC_BASE_URL"]), []
        for number in range(50):
            rng = random.Random(number)
            rows = [f"On 2024-05-{rng.randint(10, 28)} at 9:30, {rng.randbytes(38).hex()}" for _ in range(2000)]
            for row in rng.sample(range(2000), IDS):
                rows[row] += f" {uuid.uuid4()} CMP-{random.randrange(10**12)}"
            text = " ".join([*rows[:1000], str(datetime.datetime.now()) * bool(IDS), *rows[1000:]])
            body = json.dumps({"model": "claude-haiku-4-5", "messages": [{"role": "user", "content": text}]})
            began = time.perf_counter()
            connection = http.client.HTTPConnection(url.netloc)
            connection.request("POST", f"{url.path}/v1/messages", body, {"x-api-key": os.environ["ANTHROPIC_API_KEY"]})
            assert json.load(connection.getresponse())["content"]
            times.append(time.perf_counter() - began)
        return "took " + " ".join(map(str, times))
"""
AGENTS = {"python": "agent:answer", "command": {"command": [sys.executable, "agent.py"]}}


def write_suite(project: Project, prompts: list[str], **config: object) -> None:
    cases = [
        {"name": f"case_{n}", "run": {"prompt": f"{n} {text}"}, "expect": {"contains": "took"}}
        for n, text in enumerate(prompts)
    ]
    project.suite(cases, AGENT, **config)


def call_ms(project: Project, kind: str, size: int, traffic: str) -> float:
    write_suite(project, [f"100 {size} 0.02"], agent=AGENTS[kind], traffic=traffic)
    [trial] = project.run().trials
    return 1000 * median(map(float, trial["turns"][0]["reply"]["output"].split()[1:]))


def peak_mib(project: Project, *args: str) -> float:
    """Of the largest process."""
    process = subprocess.Popen(
        [*EVALGATE, "run", *args],
        cwd=project.path,
        env=project.env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 2**10


def measure_time(project: Project) -> bool:
    added = []
    for kind in AGENTS:
        for size in (4_000, 200_000):
            off, observed = (call_ms(project, kind, size, traffic) for traffic in ("off", "observe"))
            added.append(observed - off)
            print(f"{kind}, {size // 1000} KB: {off:.1f} ms, and {observed:.1f} ms observed ({added[-1]:+.1f})")
    return max(added) <= MOST_ADDED_MS


def measure_matching(project: Project) -> bool:
    """What it adds to a replayed call that its ids and its clock are new, beside one that is the same as on main."""
    took = {}
    for ids in (0, 1, 100):
        source = MATCHED.replace("IDS", str(ids))
        case = {"name": "case", "run": {"prompt": "hi"}, "expect": {"contains": "took"}}
        main = project.suite([case], source, traffic="replay", volatile=[r"CMP-\d+"]).run("--base")
        [trial] = project.run("--baseline", main.folder).trials
        assert trial["traffic"]["source"] == "replayed"
        took[ids] = 1000 * median(map(float, trial["turns"][0]["reply"]["output"].split()[1:]))
        new = f"the clock and {2 * ids} new ids" if ids else "nothing new"
        print(f"replayed, 200 KB with {new}: {took[ids]:.1f} ms ({took[ids] - took[0]:+.1f})")
    return max(took.values()) - took[0] <= MOST_ADDED_MS


def measure_memory(project: Project) -> bool:
    peaks = []
    for trials in (15, 150):
        write_suite(project, ["10 200000 0"] * trials, traffic="replay", concurrency=5)
        recording = peak_mib(project, "--out", f"main-{trials}")
        replaying = peak_mib(project, "--baseline", f"main-{trials}")
        size = (project.path / f"main-{trials}" / "traffic.jsonl.gz").stat().st_size / 2**20
        peaks.append(max(recording, replaying))
        memory = f"{recording:.0f} MiB to record, {replaying:.0f} MiB to replay"
        print(f"{10 * trials:,} calls of 200 KB: a file of {size:.0f} MiB; {memory}")
    return peaks[1] <= MOST_GROWTH * peaks[0]


def main() -> int:
    command = [sys.executable, REPO / "tests/support/model_server.py", "0", "Hello."]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
        TemporaryDirectory() as folder,
    ):
        assert server.stdout
        project = Project(Path(folder) / "project")
        project.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": server.stdout.readline().strip()}
        return 0 if all([measure_time(project), measure_matching(project), measure_memory(project)]) else 1


if __name__ == "__main__":
    sys.exit(main())
