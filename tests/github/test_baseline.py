from pathlib import Path

import pytest

from evalgate.common.errors import RunError
from evalgate.github import artifacts
from evalgate.github.baseline import find_baseline
from evalgate.record.run import Conditions, Selection, Shard
from support.github_repository import zipped
from support.stored_runs import run_files

BASE = "evalgate-evals.base"


@pytest.fixture
def find(github, repo, project, monkeypatch, tmp_path):
    monkeypatch.chdir(project.write("evalgate.yaml", "").parent)

    def find(commit=None, this_run=0):
        where = {"branch": "main", "commit": commit or repo.branches["main"], "this_run": this_run}
        found = find_baseline(github, suite="evals", config=Path("evalgate.yaml"), scratch=tmp_path, **where)
        return found and found[0].run.id

    return find


@pytest.fixture
def sound(repo):
    return repo.store(repo.push(), BASE, run_files("sound", verdict="fail"))


def test_none_yet(repo, find):
    repo.push()
    assert find() is None


def test_a_red_run_at_the_base_commit_costs_four_requests(server, find, sound):
    assert find() == "sound"
    assert len(server.asked("/repos/")) == 4
    assert "Authorization" not in server.asked("/blobs/")[0].headers


def test_the_nearest_ancestor_wins_over_a_later_commit_and_a_later_upload(repo, find):
    oldest, nearest, base, later = (repo.push() for _ in range(4))
    for name, run in {"nearest": nearest, "later": later, "oldest": oldest}.items():
        repo.store(run, BASE, run_files(name))
    assert find(base.sha) == "nearest"


def test_the_nearest_ancestor_is_found_on_any_page(repo, find):
    runs = [repo.push() for _ in range(130)]
    for run in reversed(runs):
        repo.store(run, BASE, run_files(run.sha))
    for _ in range(120):
        repo.push()
    assert find() == runs[-1].sha


def test_the_newest_run_at_a_commit_wins(repo, find, sound):
    repo.store(repo.trigger("schedule"), BASE, run_files("nightly"))
    assert find() == "nightly"


def test_it_wins_from_a_later_page_too(repo, find, sound):
    for _ in range(100):
        repo.store(repo.push(branch="other"), BASE, b"")
    repo.store(repo.trigger("schedule"), BASE, run_files("weekly"))
    repo.artifacts.reverse()
    assert find() == "weekly"


def test_a_rerun_wins_whatever_its_number(repo, find, sound):
    repo.store(sound.run, f"{BASE}.17", run_files("rerun"))
    assert find() == "rerun"


def test_a_run_whose_plain_name_was_lost_is_found(repo, find, sound):
    repo.store(repo.push(), f"{BASE}.2", run_files("numbered"))
    assert find() == "numbered"


def test_a_run_is_not_its_own_baseline(repo, find, sound):
    own = repo.push()
    repo.store(own, BASE, run_files("first attempt"))
    assert find(this_run=own.id) == "sound"


@pytest.mark.parametrize(
    "origin", [{"head_repository": 99}, {"head_repository": None}, {"event": "pull_request"}, {"head_branch": "topic"}]
)
def test_an_untrusted_upload_is_not_even_downloaded(repo, find, sound, origin):
    run = repo.push()
    vars(run).update(origin)
    repo.store(run, BASE, b"not a zip")
    assert find() == "sound"


@pytest.mark.parametrize(
    "fields",
    [
        {"base": False},
        {"suite": "other"},
        {"selection": Selection(shard=Shard(index=1, total=2))},
        {"kind": "failed"},
        {"interrupted": True},
        {"faults": ["shard 2 of 2 is missing"]},
    ],
)
def test_the_name_alone_does_not_make_a_baseline(repo, find, sound, fields):
    repo.store(repo.push(), BASE, run_files("unfit", **fields))
    assert find() == "sound"


def test_a_suite_of_the_same_name_is_told_from_a_moved_config(repo, find, sound, project):
    repo.store(repo.push(), BASE, run_files("theirs", conditions=Conditions(config="billing/evalgate.yaml")))
    assert find() == "theirs"
    project.write("billing/evalgate.yaml", "")
    assert find() == "sound"


def test_expired_runs_are_passed_over(repo, server, find, sound):
    repo.store(repo.push(), BASE, run_files("expired")).expired = True
    expiring = repo.store(repo.push(), BASE, run_files("expiring"))
    server.fail(f"{expiring.id}/zip", 410)
    assert find() == "sound"


def test_an_entry_without_a_workflow_run_is_passed_over(server, repo, find):
    repo.push()
    server.fail("artifacts", 200, {"artifacts": [{"id": 1, "name": BASE, "workflow_run": None}]})
    assert find() is None


@pytest.mark.parametrize("step", ["actions/artifacts$", r"runs/\d+$", "/zip", "/blobs/", "/commits"])
@pytest.mark.parametrize("status", [403, 404, 500])
def test_could_not_be_fetched_is_not_none_yet(repo, server, find, sound, step, status):
    repo.push()
    server.fail(step, status)
    with pytest.raises(RunError, match=f"answered {status}"):
        find()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"not a zip", "cannot be unpacked"),
        (zipped({"run.json": "x" * 900}).replace(b"run.json", b"run.json\xff", 1), "cannot be unpacked"),
        ({"nested/run.json": "{}"}, "holds no run.json"),
        ({"run.json": "{"}, "is not a run.json"),
    ],
)
def test_a_damaged_baseline_is_not_replaced_by_an_older_one(repo, find, sound, content, message):
    repo.store(repo.push(), BASE, content)
    with pytest.raises(RunError, match=f"{message}.*delete that artifact"):
        find()


def test_the_digest_is_checked(find, sound):
    sound.zip = zipped(run_files("swapped"))
    with pytest.raises(RunError, match="expected the digest"):
        find()


@pytest.mark.parametrize("limit", ["MAX_ZIP_BYTES", "MAX_RUN_JSON_BYTES"])
def test_sizes_are_capped(find, sound, monkeypatch, limit):
    monkeypatch.setattr(artifacts, limit, 100)
    with pytest.raises(RunError, match="is over the limit"):
        find()


def test_a_download_that_breaks_off_starts_again(server, find, sound):
    server.fail("/blobs/", 200, b"PK half", {"Content-Length": 999}, times=1)
    assert find() == "sound"


@pytest.fixture
def download(github, repo, tmp_path):
    def download(content):
        repo.store(repo.push(), BASE, content)
        [artifact] = artifacts.usable(github.items("actions/artifacts", "artifacts"))
        return artifacts.DownloadedRun(github, artifact, tmp_path)

    return download


def test_its_trials_are_unpacked_on_demand_and_nothing_else_is(server, download, tmp_path):
    baseline = download({**run_files("sound"), "trials.jsonl": "{}\n", "report.html": "", "../stray.jsonl": ""})
    assert not list(tmp_path.rglob("*.jsonl"))
    assert list(baseline.folder.trial_lines()) == [b"{}\n"]
    assert ([file.name for file in baseline.folder.path.iterdir()], len(server.asked("/zip"))) == (["trials.jsonl"], 1)


@pytest.mark.parametrize("fault", ["over the limit", "cannot be unpacked"])
def test_a_large_file_that_cannot_be_had_is_left_out_and_the_run_still_serves(download, monkeypatch, capsys, fault):
    content = zipped({"trials.jsonl": "{}\n" * 10_000, "run.json": run_files("sound")["run.json"]})
    if fault == "over the limit":
        monkeypatch.setattr(artifacts, "MAX_UNPACKED_BYTES", 1000)
    else:
        content = content[:60] + b"damage" + content[66:]
    baseline = download(content)
    assert (baseline.run.id, baseline.folder.trials_jsonl.exists()) == ("sound", False)
    assert fault in capsys.readouterr().err
