import pytest

from evalgate.common.errors import UsageError


@pytest.fixture(autouse=True)
def first(repo):
    return repo.push()


@pytest.mark.parametrize("name", ["push", "schedule", "workflow_dispatch"])
def test_runs_of_the_default_branch_are_base_runs(repo, event_of, name):
    event = event_of(repo.push() if name == "push" else repo.trigger(name))
    assert event.is_base_run([])
    assert (event.baseline_branch([]), event.proposes_change) == ("main", False)


def test_another_branch_is_a_base_only_if_listed(repo, event_of):
    event = event_of(repo.push(branch="release/2"))
    assert (event.is_base_run([]), event.baseline_branch([])) == (False, "main")
    assert (event.is_base_run(["release/*"]), event.baseline_branch(["release/*"])) == (True, "release/2")
    assert event_of(repo.push()).is_base_run(["release/*"])


@pytest.mark.parametrize("changes", [{"GITHUB_REF": "refs/tags/main"}, {"GITHUB_EVENT_NAME": "issue_comment"}])
def test_a_tag_or_another_event_is_no_base_run(repo, event_of, changes):
    assert not event_of(repo.push(), **changes).is_base_run(["*"])


def test_a_push_follows_its_previous_commit_unless_it_has_none(repo, event_of, first):
    assert event_of(first).previous is None
    second = repo.push()
    assert event_of(second).previous == first.sha
    second.payload["forced"] = True
    assert event_of(second).previous is None


def test_a_pull_request_and_its_place_in_the_queue(repo, event_of):
    pull, run = repo.open(branch="main")
    for event in event_of(run), event_of(repo.enqueue(pull)):
        assert (event.pull_request, event.branch, event.proposes_change, event.outsider) == (1, "main", True, None)
        assert not event.is_base_run(["*"])


def test_outsiders(repo, event_of):
    assert event_of(repo.open(author="dependabot[bot]")[1]).outsider == "Dependabot"
    fork = repo.open(fork=True)[1]
    assert event_of(fork).outsider == "a fork"
    fork.payload["pull_request"]["head"]["repo"] = None
    assert event_of(fork).outsider == "a fork"


def test_dependabot_s_limits_go_by_who_started_the_run(repo, event_of):
    pull, _ = repo.open(author="dependabot[bot]")
    assert event_of(repo.label(pull, "dependencies")).outsider is None
    assert event_of(repo.merge(pull), GITHUB_ACTOR="dependabot[bot]").outsider == "Dependabot"


def test_pull_request_target_is_refused(repo, event_of):
    with pytest.raises(UsageError, match="does not run on `pull_request_target`"):
        event_of(repo.open()[1], GITHUB_EVENT_NAME="pull_request_target")


def test_a_pull_request_without_its_payload_is_not_taken_for_a_plain_run(repo, event_of, tmp_path):
    with pytest.raises(UsageError, match="lacks `pull_request`"):
        event_of(repo.push(), GITHUB_EVENT_NAME="pull_request")
    with pytest.raises(UsageError, match="cannot read the event"):
        event_of(repo.open()[1], GITHUB_EVENT_PATH=str(tmp_path / "absent"))
