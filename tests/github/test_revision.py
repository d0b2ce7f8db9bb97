import pytest

from evalgate.github.baseline import api_revision, base_commit
from evalgate.github.client import GitHubError

FILES = {"evalgate.yaml": "config", "evals/a.yaml": "a", "evals/deep/50% #1 é.yaml": "b", "src/x.py": "x"}


def test_the_base_is_the_merge_commits_first_parent(github, repo, event_of):
    repo.push()
    pull, _ = repo.open()
    tip = repo.push().sha
    event = event_of(repo.update(pull))
    assert event.previous != tip
    assert base_commit(github, event) == tip
    assert base_commit(github, event_of(repo.enqueue(pull))) == tip


@pytest.mark.parametrize("tree_limit", [100, 3])
def test_every_file_is_read_even_from_a_truncated_tree(github, server, repo, tmp_path, tree_limit):
    server.tree_limit = tree_limit
    revision = api_revision(github, repo.push(FILES).sha, tmp_path)
    assert sorted(revision.files) == sorted(FILES)
    assert {name: revision.read(tmp_path / name).decode() for name in FILES} == FILES


def test_a_folder_that_cannot_be_listed_whole_is_an_error(github, server, repo, tmp_path):
    server.tree_limit = 2
    with pytest.raises(GitHubError, match="more files than GitHub will list"):
        api_revision(github, repo.push(FILES).sha, tmp_path)


def test_only_changed_files_are_fetched(github, server, repo, project):
    revision = api_revision(github, repo.push(FILES).sha, project.path)
    assert revision.read(project.write("evals/a.yaml", "a")) == b"a"
    assert not server.asked("contents")
    assert revision.read(project.write("evals/a.yaml", "weakened")) == b"a"


@pytest.mark.parametrize("step", ["trees", "contents"])
def test_unreadable_is_not_absent(github, server, repo, tmp_path, step):
    server.fail(step, 404)
    with pytest.raises(GitHubError, match="contents: read"):
        api_revision(github, repo.push(FILES).sha, tmp_path).read(tmp_path / "evalgate.yaml")
