"""What `traffic: replay` saves and what it decides, beside `traffic: off`, with a noisy model behind the real command.

    python benchmarks/replay.py [--repeats N]

Each repeat draws a suite, runs it as the base branch, and gates every pull request below both ways. The model's luck is
seeded, and a live trial has the same luck both ways. Exits 1 if a target is missed.
"""

import argparse
import random
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.model_server import ModelServer, Raw, Request
from support.project import Project
from support.shop import edit, open_shop
from support.tool_model import Chat, ToolModel, Use

CASES, REFUND_CASES, CALLS_PER_TRIAL = 30, 3, 4
CHANCES = (1.0, 0.9, 0.6), (80, 15, 5)  # of a right answer, and the share of cases that have each
MODES = ("off", "replay")
SLOW_MODEL_SECONDS, TIMED_REPEATS, SPEED_UP = 1, 3, 10
AGENT = """
    from by_hand import on_urllib

    def answer(prompt):
        return on_urllib(prompt).strip()
"""
# The same loop, with the time in its prompt, random ids in its tools' results, and a tool that calls a service.
LIVELY_AGENT = """
    import datetime, os, random, uuid
    import by_hand, shop

    def search(order):
        url, key = os.environ["SEARCH_URL"], {"x-api-key": os.environ["SEARCH_API_KEY"]}
        found = by_hand.post(url, key, json={"query": f"refund {order}", "request_id": str(uuid.uuid4())})
        return f"{shop.find_refund(order) if found['hits'] else 'null'}, see {found['id']}"

    shop.TOOLS["find_refund"] = search
    shop.TOOLS["find_order"] = lambda order: f"{shop.find_order(order)}, see CMP-{random.randrange(10**9)}"
    shop.SYSTEM += f" It is {datetime.datetime.now()}."

    def answer(prompt):
        return by_hand.on_urllib(prompt).strip()
"""


class Gated(NamedTuple):
    """One run of the gate."""

    red: bool
    calls: int
    rerun_calls: int
    seconds: float
    service_calls: int


@dataclass
class Row:
    """Every repeat of one pull request."""

    off: list[Gated]
    replay: list[Gated]

    @property
    def share_of_calls(self) -> float:
        return sum(run.calls for run in self.replay) / sum(run.calls for run in self.off)

    @property
    def share_of_planned_calls(self) -> float:
        return sum(run.calls - run.rerun_calls for run in self.replay) / (len(self.off) * CASES * CALLS_PER_TRIAL)


def reds(runs: list[Gated]) -> int:
    return sum(run.red for run in runs)


TARGETS: dict[str, Callable[[Row], bool]] = {
    "no calls": lambda row: row.share_of_calls == 0,
    "at most 25% of the calls": lambda row: row.share_of_calls <= 0.25,
    "reruns only": lambda row: row.share_of_planned_calls == 0,
    "within 10% of the calls": lambda row: abs(row.share_of_calls - 1) <= 0.1,
    "never red": lambda row: reds(row.replay) == 0,
    "red in at most 2%": lambda row: reds(row.replay) <= 0.02 * len(row.replay),
    "caught as often as live": lambda row: reds(row.replay) >= reds(row.off) > 0,
    "always caught": lambda row: reds(row.replay) == len(row.replay),
}


class PullRequest(NamedTuple):
    title: str
    file: str
    old: str
    new: str
    targets: tuple[str, str]


DOCS_ONLY = PullRequest("docs only", "README.md", "A shop", "Our shop", ("no calls", "never red"))
PULL_REQUESTS = [
    DOCS_ONLY,
    PullRequest("a refactoring", "by_hand.py", "is_last", "ends_the_loop", ("no calls", "never red")),
    PullRequest(
        "a tool reworded", "shop.py", "no refund", "no refund yet", ("at most 25% of the calls", "red in at most 2%")
    ),
    PullRequest(
        "a tool broken", "shop.py", "has no refund", "null", ("at most 25% of the calls", "caught as often as live")
    ),
    PullRequest(
        "code after the model broken",
        "agent.py",
        ".strip()",
        ".replace('refund', '')",
        ("reruns only", "always caught"),
    ),
    PullRequest(
        "the prompt reworded", "shop.py", "Be brief", "Keep it short", ("within 10% of the calls", "red in at most 2%")
    ),
]


class Repository:
    """A suite with a base run, and a model that answers each case rightly with a chance of its own."""

    def __init__(self, folder: Path, model: ToolModel, seed: int, service: ModelServer | None = None) -> None:
        self._service = service
        self._project, self._model, self._seed = Project(folder / str(seed)), model, seed
        rng = random.Random(seed)
        prompts = [f"{'refund' if number < REFUND_CASES else 'order'} {number}" for number in range(CASES)]
        self._chances = dict(zip(prompts, rng.choices(*CHANCES, k=CASES), strict=True))
        model.think = self._think
        self._check_out("replay")
        self._baseline = self._run("base", "--base").folder

    def gate(self, change: PullRequest, mode: str) -> Gated:
        self._check_out(mode)
        edit(self._project, change.file, change.old, change.new)
        began = time.monotonic()
        result = self._run(change.title, "--baseline", self._baseline)
        seconds, reruns = time.monotonic() - began, len(result.trials) - CASES
        service_calls = len(self._service.requests) if self._service else 0
        return Gated(result.code == 1, len(self._model.requests), reruns * CALLS_PER_TRIAL, seconds, service_calls)

    def _check_out(self, mode: str) -> None:
        cases = [
            {
                "name": prompt.replace(" ", "_"),
                "run": {"prompt": prompt},
                "expect": {"contains": "has no refund" if "refund" in prompt else f"{prompt} has shipped"},
            }
            for prompt in self._chances
        ]
        lively = {"source": LIVELY_AGENT, "volatile": [r"CMP-\d+"], "services": [self._service and self._service.url]}
        agent = lively if self._service else {"source": AGENT}
        open_shop(self._project, cases, traffic=mode, block_on="regression", **agent)
        self._project.write("README.md", "A shop's agent.")

    def _run(self, name: str, *flags: object):
        self._luck, self._answers = f"{self._seed} {name}", Counter()
        self._model.requests.clear()
        env = dict(self._model.env)
        if self._service:
            self._service.requests.clear()
            env |= {"SEARCH_URL": f"{self._service.url}/search", "SEARCH_API_KEY": "search-key-4f7a91c2"}
        # Cached bytecode could outlive an edit that is made within the same second.
        result = self._project.run(*flags, env={**env, "PYTHONDONTWRITEBYTECODE": "1"})
        if result.code not in (0, 1):
            sys.exit(result.text)
        return result

    def _think(self, chat: Chat) -> str | list[Use]:
        topic, order = chat.prompt.split()
        if len(chat.results) < CALLS_PER_TRIAL - 1:
            return [Use("find_order" if chat.results else f"find_{topic}", {"order": order})]
        self._answers[chat.prompt] += 1
        draw = random.Random(f"{self._luck} {chat.prompt} {self._answers[chat.prompt]}").random()
        return chat.results[0] if draw < self._chances[chat.prompt] else "I cannot tell."


def play(changes: list[PullRequest], repeats: int, delay: float = 0) -> dict[PullRequest, Row]:
    runs = defaultdict(list)
    for seed in range(repeats):
        with TemporaryDirectory() as folder, ToolModel(None) as model:
            repository = Repository(Path(folder), model, seed)
            model.delay = delay
            for change in changes:
                for mode in MODES:
                    runs[change, mode].append(repository.gate(change, mode))
        print(f"{seed + 1} of {repeats}", file=sys.stderr)
    return {change: Row(*(runs[change, mode] for mode in MODES)) for change in changes}


def report(repeats: int) -> Iterator[str]:
    """Prints the figures, and yields each target that was missed."""
    rows = play(PULL_REQUESTS, repeats)
    print("| Pull request | Calls, `off` | Calls, `replay` | Share | Without reruns | Red, `off` | Red, `replay` |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for change, row in rows.items():
        calls = [f"{sum(run.calls for run in runs) / repeats:.0f}" for runs in (row.off, row.replay)]
        shares = [f"{share:.0%}" for share in (row.share_of_calls, row.share_of_planned_calls)]
        red = [f"{reds(runs)} of {repeats}" for runs in (row.off, row.replay)]
        print("|", " | ".join([change.title, *calls, *shares, *red]), "|")
        yield from (f"{change.title}: {target}" for target in change.targets if not TARGETS[target](row))

    timed = play([DOCS_ONLY], TIMED_REPEATS, SLOW_MODEL_SECONDS)[DOCS_ONLY]
    live, replayed = (median(run.seconds for run in runs) for runs in (timed.off, timed.replay))
    print(
        f"\nDocs only, at {SLOW_MODEL_SECONDS} s a call: {replayed:.1f} s against {live:.1f} s, {live / replayed:.1f}x"
    )
    if live < SPEED_UP * replayed:
        yield f"{DOCS_ONLY.title}: {SPEED_UP}x quicker"


def search(request: Request) -> Raw:
    return Raw(body={"hits": int(request.body["query"].startswith("refund ")), "id": request.body["request_id"]})


def report_lively(repeats: int) -> Iterator[str]:
    query = PullRequest("the search's query broken", "agent.py", 'f"refund ', 'f"refnud ', ("", "always caught"))
    runs = defaultdict(list)
    for seed in range(repeats):
        with TemporaryDirectory() as folder, ToolModel(None) as model, ModelServer(search) as service:
            repository = Repository(Path(folder), model, seed, service)
            for change in (*PULL_REQUESTS, query):
                runs[change].append(repository.gate(change, "replay"))
    print("\n| Pull request | Calls to the model | To the service | Red |\n|---|--:|--:|--:|")
    for change, row in runs.items():
        calls, service_calls = (sum(getattr(run, key) for run in row) for key in ("calls", "service_calls"))
        print(f"| {change.title} | {calls / repeats:.0f} | {service_calls / repeats:.1f} | {reds(row)} of {repeats} |")
        if "caught" in change.targets[1] and reds(row) < repeats:
            yield f"with a clock, {change.title}: always caught"
        if "caught" not in change.targets[1] and reds(row) > 0.01 * repeats:
            yield f"with a clock, {change.title}: red in at most 1%"
        if "no calls" in change.targets and calls + service_calls:
            yield f"with a clock, {change.title}: no calls"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=20)
    repeats = parser.parse_args().repeats
    missed = [*report(repeats), *report_lively(repeats)]
    for target in missed:
        print(f"MISSED {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
