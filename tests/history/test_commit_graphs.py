"""Random graphs of commits with merges, whose runs come in any order, with and without a clone."""

import json
import random
import subprocess
from dataclasses import dataclass

import pytest
from starlette.testclient import TestClient

from evalgate.cli.history import command
from evalgate.history.store import remember
from evalgate.history.web import application
from evalgate.record.folder import RUNS_DIR, RunFolder
from evalgate.record.run import Policy, Reason
from support.pages import page_data
from support.past_runs import run


@dataclass(eq=False)
class Commit:
    branch: str
    parents: list["Commit"]
    passes: bool
    sha: str = ""

    def ancestors(self):
        """With itself."""
        return {self}.union(*(parent.ancestors() for parent in self.parents))


def grow(chance):
    """Main merges lines of its own, and `topic` forks from it and may take it in again."""

    def commit(branch, *parents):
        passes = all(parent.passes for parent in parents) != (bool(parents) and chance.random() < 0.3)
        commits.append(Commit(branch, list(parents), passes))
        return commits[-1]

    commits = []
    main, topic = commit("main"), None
    for step in chance.sample(["push"] * 3 + ["merge"] * 2 + ["topic"] * 3, 8):
        if step == "topic":
            topic = commit("topic", *([topic, main][: chance.choice([1, 1, 2])] if topic else [main]))
        elif step == "merge":
            fork = chance.choice([each for each in commits if each.branch == "main"])
            main = commit("main", main, commit("main", fork))
        else:
            main = commit("main", main)
    return commits, {"main": main, "topic": topic}


def put_in_git(commits, project):
    script = ""
    for mark, commit in enumerate(commits, start=1):
        links = "".join(
            f"{word} :{commits.index(each) + 1}\n"
            for word, each in zip(("from", "merge"), commit.parents, strict=False)
        )
        script += f"commit refs/heads/c{mark}\nmark :{mark}\ncommitter a <a@b.test> {mark} +0000\ndata 0\n{links}\n"
        script += f"get-mark :{mark}\n"
    subprocess.run(["git", "init", "--quiet"], cwd=project.path, check=True)
    done = subprocess.run(["git", "fast-import", "--quiet"], input=script, capture_output=True, text=True, check=True)
    for commit, sha in zip(commits, done.stdout.split(), strict=True):
        commit.sha = sha


def add_run(number, commit, passes, previous=None, **fields):
    where = {"commit": commit.sha, "branch": commit.branch, "previous": previous}
    record = run(number, {"a": str(int(passes))}, where, **fields)
    remember(record, RunFolder(RUNS_DIR / record.id))


def answers(branch, capsys):
    """The branch's standing, once the page, the API and the command have agreed on it."""
    client = TestClient(application("localhost"), base_url="http://localhost")
    command.main(["--json", "--branch", branch], standalone_mode=False)
    standing = json.loads(capsys.readouterr().out)["standing"]
    assert client.get(f"/api/standing?branch={branch}").json() == standing
    drawn, case = page_data(client.get(f"/?branch={branch}").text), client.get(f"/api/cases/a?branch={branch}").json()
    for key in ("run", "first_bad", "last_good", "caveat"):
        assert drawn["standing"][key] == case[key] == standing[key]
    assert drawn["standing"]["headline"] == standing["headline"]
    return standing


@pytest.mark.parametrize("has_clone", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_the_commit_blamed_is_an_ancestor_and_the_first_bad_one(seed, has_clone, project, capsys):
    chance = random.Random(seed)
    commits, tips = grow(chance)
    ran = [each for each in commits if each in tips.values() or chance.random() < 0.85]
    if has_clone:
        put_in_git(commits, project)
        chance.shuffle(ran)
    for number, commit in enumerate(commits):
        commit.sha = commit.sha or f"{number:040x}"
    for number, commit in enumerate([*ran, *chance.sample(ran, 2)]):
        pushed_onto = commit.parents[0].sha if commit.parents and not has_clone else None
        add_run(number, commit, commit.passes, pushed_onto, policy=Policy(base=commit.branch == "main"))
    local = chance.choice([each for each in commits if each.branch == "main"])
    add_run(99, local, not tips["main"].passes)

    by_sha = {commit.sha: commit for commit in commits}
    for branch, tip in tips.items():
        standing = answers(branch, capsys)
        assert (standing["run"]["commit"], standing["verdict"] == "pass") == (tip.sha, tip.passes)
        bad, good = (standing[key] and by_sha[standing[key]["commit"]] for key in ("first_bad", "last_good"))
        if not bad:
            assert tip.passes or (not has_clone and "No commit is blamed" in standing["caveat"])
            continue
        assert (bad in tip.ancestors(), bad.passes) == (True, False)
        earlier = (bad.ancestors() - {bad}).intersection(ran)
        assert (good in earlier and good.passes) if good else not earlier
        nearest = [each for each in earlier if not any(each in other.ancestors() for other in earlier - {each})]
        if has_clone:
            assert all(each.passes for each in nearest)
        else:  # a push is one step, so the miss came with one of the commits that it brought
            assert not good or good is bad.parents[0]


@pytest.mark.parametrize("seed", range(20))
def test_the_commit_blamed_broke_a_case_that_still_fails(seed, project):
    """Cases break, flake and are mended on their own, and some of main's commits were run on another branch."""
    chance = random.Random(seed)
    commits, tips = grow(chance)
    put_in_git(commits, project)
    broken = {}
    for commit in commits:
        inherited = set().union(*(broken[parent] for parent in commit.parents))
        broken[commit] = inherited ^ {name for name in "abc" if commit.parents and chance.random() < 0.3}
    tip = tips["main"]
    for number, commit in enumerate(chance.sample(commits, len(commits))):
        outcomes = {name: "000" if name in broken[commit] else chance.choice(["111", "101"]) for name in "abc"}
        reasons = [Reason(kind="regression", message="It regressed.", cases=[name]) for name in broken[commit]]
        branch = "landed" if commit is not tip and chance.random() < 0.2 else commit.branch
        fields = {"verdict": "fail" if reasons else "pass", "reasons": reasons, "policy": Policy(base=True)}
        record = run(number, outcomes, {"commit": commit.sha, "branch": branch}, **fields)
        remember(record, RunFolder(RUNS_DIR / record.id))

    client = TestClient(application("localhost"), base_url="http://localhost")
    standing, by_sha = client.get("/api/standing?branch=main").json(), {commit.sha: commit for commit in commits}
    cases = {name: client.get(f"/api/cases/{name}?branch=main").json() for name in "abc"}
    assert {name for name, case in cases.items() if case["status"] == "fail"} == broken[tip]
    assert all(each["first_bad"] == cases[each["case"]]["first_bad"] for each in standing["failing"])
    causes = {name: by_sha[cases[name]["first_bad"]["commit"]] for name in broken[tip]}
    for name, cause in causes.items():
        assert [name in broken[each] for each in (cause, *cause.parents)] == [True] + [False] * len(cause.parents)
    if causes:
        blamed = by_sha[standing["first_bad"]["commit"]]
        assert blamed.ancestors().intersection(causes.values()) == {blamed}
