import json

import pytest

from evalgate.common.errors import RunError
from evalgate.github import artifacts
from support.stored_runs import run_files


@pytest.fixture
def pull(server, project):
    environ = {"GITHUB_API_URL": server.url, "GH_TOKEN": server.token}
    return lambda *args, **env: project.evalgate("pull", *args, env={**environ, **env})


def stored(project):
    return sorted(folder.name for folder in (project.path / ".evalgate/runs").iterdir())


def test_runs_are_fetched_once_and_indexed(server, repo, project, pull):
    push = repo.push()
    repo.store(push, "evalgate-evals.base.2", {**run_files("main"), "cases/a.json": "{}"})
    repo.store(repo.open()[1], "evalgate-evals.run", run_files("topic"))
    repo.store(repo.open(fork=True)[1], "evalgate-evals.run", run_files("fork"))
    repo.store(push, "evalgate-evals.shard-1-of-2", run_files("shard"))
    repo.store(push, "evalgate-old.base", run_files("expired")).expired = True
    for number in range(120):
        repo.store(push, f"evalgate-coverage{number}", b"")
    project.commit()
    project.git("remote", "add", "origin", "git@localhost:acme/shop.git")

    first = pull()
    assert (first.code, stored(project)) == (0, ["main", "topic"])
    assert "Pulled 2 runs from acme/shop" in first.stdout
    assert (project.path / ".evalgate/runs/main/cases/a.json").is_file()
    assert {run["id"] for run in json.loads(project.evalgate("history", "--json").stdout)["runs"]} == {"main", "topic"}

    assert "0 runs from acme/shop; 2 already here" in pull().stdout
    assert len(server.asked("/zip")) == 2


def test_runs_are_found_behind_more_artifacts_than_can_be_listed(server, repo, project, pull):
    push = repo.push()
    for _ in range(1500):
        repo.store(push, "evalgate-shop.base", b"").expired = True
    repo.store(push, "evalgate-shop.base", run_files("main"))
    repo.store(push, "evalgate-billing.run", run_files("older"))
    for _ in range(3000):
        repo.store(push, "coverage", b"")
    repo.store(push, "evalgate-billing.run", run_files("newer"))
    project.write("evalgate.yaml", "evals: {name: shop, agent: 'agent:answer'}")

    done = pull("--repo", "acme/shop")
    assert (done.code, stored(project)) == (0, ["main", "newer", "older"])
    assert "Only the first 1,000 artifacts were listed" in done.text
    assert len(server.asked("actions/artifacts$")) < 20


def test_a_bad_artifact_writes_nothing_and_stops_no_other(repo, project, pull, tmp_path):
    push = repo.push()
    strays = dict.fromkeys(["../../../stray", str(tmp_path / "stray"), "cases/../../stray.json", "stray.py"], "")
    repo.store(push, "evalgate-a.run", {**run_files("sound"), **strays})
    repo.store(push, "evalgate-b.run", run_files("../../stray"))
    repo.store(push, "evalgate-c.run", b"not a zip")
    done = pull("--repo", "acme/shop")
    assert (done.code, stored(project)) == (3, ["sound"])
    assert "2 artifacts could not be read" in done.text
    assert not list(tmp_path.rglob("stray*"))


def test_the_unpacked_size_is_capped(github, repo, tmp_path, monkeypatch):
    monkeypatch.setattr(artifacts, "MAX_UNPACKED_BYTES", 10_000)
    repo.store(repo.push(), "evalgate-a.run", {**run_files("large"), "trials.jsonl": "0" * 10_000})
    (artifact,) = artifacts.usable(github.items("actions/artifacts", "artifacts"))
    with pytest.raises(RunError, match="unpacked, is over the limit"):
        artifacts.fetch_folder(github, artifact, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("args", "token", "code", "message"),
    [
        ([], "any", 2, "name the repository with --repo"),
        (["--repo", "shop"], "any", 2, "OWNER/NAME"),
        (["--repo", "acme/shop"], "", 2, "GITHUB_TOKEN or GH_TOKEN"),
        (["--repo", "acme/shop"], "wrong", 3, "Bad credentials"),
    ],
)
def test_a_mistake_is_named(pull, args, token, code, message):
    done = pull(*args, GH_TOKEN=token)
    assert (done.code, message in done.text) == (code, True)
