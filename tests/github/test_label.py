from datetime import timedelta

import pytest

from evalgate.github.label import LABEL, find_acceptances, granted


@pytest.fixture
def first(repo):
    return repo.push()


@pytest.fixture
def pull(repo, first):
    return repo.open()[0]


@pytest.fixture
def decide(github, event_of):
    def decide(run, since=None):
        found = find_acceptances(github, event_of(run), since)
        return any(one.granted for one in found), " ".join(one.notice.message for one in found)

    return decide


def refused(decision, why):
    return not decision[0] and why in decision[1]


def test_no_label_no_word(repo, pull, decide):
    assert decide(repo.label(pull, "bug")) == (False, "")


@pytest.mark.parametrize(("name", "login"), [(LABEL, "maintainer"), ("Evalgate:Accept", "owner")])
def test_someone_with_write_access_accepts(repo, pull, decide, name, login):
    counts, notice = decide(repo.label(pull, name, by=login))
    assert counts
    assert f"added by `{login}`" in notice


def test_each_label_of_one_kind_is_judged_by_itself(repo, pull, github, event_of):
    repo.label(pull, "evalgate:accept-weakening", by="triager")
    repo.label(pull, "evalgate:accept-everything")
    run = repo.label(pull, "Evalgate:Accept-Regression")
    assert granted(find_acceptances(github, event_of(run))) == (False, ["regression"])
    assert granted(find_acceptances(github, event_of(repo.update(pull, {"a": "b"})))) == (False, [])
    assert "evalgate:accept-regression" not in map(str.lower, pull.labels)


@pytest.mark.parametrize("login", ["triager", "stranger[bot]"])
def test_others_do_not(repo, pull, decide, login):
    repo.label(pull)
    assert refused(decide(repo.label(pull, by=login)), f"`{login}`, who added it, has no write access")


def test_nor_does_a_deleted_account(repo, pull, decide):
    assert refused(decide(repo.label(pull, by=None)), "does not say who")


def test_a_rerun_sees_the_label_as_it_is_now(repo, pull, decide):
    before, labelled = repo.runs[-1], repo.label(pull)
    assert decide(before)[0]
    pull.labels.clear()
    assert not decide(labelled)[0]


def test_a_push_withdraws_and_removes_it(repo, pull, decide):
    repo.label(pull)
    assert refused(decide(repo.update(pull)), "withdrawn by a later push")
    assert pull.labels == []
    assert decide(repo.label(pull))[0]


def test_it_stays_withdrawn_where_it_cannot_be_removed(server, repo, first, decide):
    server.fail("DELETE", 403)
    pull, _ = repo.open(fork=True)
    labelled, pushed = repo.label(pull), repo.update(pull)
    for run in pushed, pushed, repo.label(pull, "bug"), repo.enqueue(pull):
        assert refused(decide(run), "remove it and add it again")
    assert refused(decide(labelled), "not of its latest commit")
    assert refused(decide(repo.merge(pull), since=first.sha), "withdrawn")


def test_an_older_run_leaves_a_fresh_label_alone(repo, pull, decide):
    older = repo.update(pull)
    repo.update(pull)
    repo.label(pull)
    assert not decide(older)[0]
    assert pull.labels == [LABEL]


@pytest.mark.parametrize("skipped_ci", [False, True])
def test_going_back_to_an_earlier_commit_is_a_push(repo, pull, decide, skipped_ci):
    earlier = pull.head
    repo.update(pull)
    repo.label(pull)
    if skipped_ci:
        del repo.runs[-2:]
    assert refused(decide(repo.force_push(pull, earlier)), "withdrawn")


def test_a_branch_of_the_same_name_in_a_fork_withdraws_nothing(repo, pull, decide):
    labelled = repo.label(pull)
    repo.open(branch=pull.branch, fork=True)
    assert decide(labelled)[0]


def test_a_label_may_come_with_the_pull_request(repo, first, decide):
    repo.pace = timedelta(seconds=2)
    pull, opened = repo.open()
    repo.label(pull)
    pull.events[0]["created_at"] = pull.created_at
    assert decide(opened)[0]
    assert refused(decide(repo.update(pull)), "withdrawn")


def test_a_stale_search_index_neither_refuses_it_nor_hides_a_push(server, repo, pull, decide):
    server.indexed_runs = len(repo.runs)
    repo.update(pull)
    assert decide(repo.label(pull))[0]
    assert refused(decide(repo.update(pull)), "withdrawn")


def test_its_push_is_found_behind_the_runs_of_a_busy_repository(repo, pull, decide):
    labelled = repo.label(pull)
    for _ in range(310):
        repo.push()
    assert decide(labelled)[0]


def test_an_unknown_push_time_counts_against_it(repo, pull, decide):
    labelled = repo.label(pull)
    repo.runs.clear()
    assert refused(decide(labelled), "when its last commit was pushed")


def test_it_is_found_behind_pages_of_other_events(repo, pull, decide):
    pull.events += [{"event": "subscribed"}] * 150
    assert decide(repo.label(pull))[0]


@pytest.mark.parametrize("step", ["pulls", "events", "permission", "actions/runs"])
def test_what_cannot_be_checked_is_not_counted(server, repo, pull, decide, step):
    server.fail(step, 403)
    assert refused(decide(repo.label(pull)), "Could not check")


def test_it_follows_into_the_queue_and_the_merge_and_no_further(repo, first, pull, decide):
    repo.label(pull)
    assert decide(repo.enqueue(pull))[0]
    merged = repo.merge(pull)
    assert decide(merged, since=first.sha)[0]
    assert decide(repo.push(), since=merged.sha) == (False, "")
    assert decide(repo.open()[1], since=first.sha) == (False, "")


def test_it_reaches_the_next_push_if_the_merges_own_run_left_no_baseline(repo, first, pull, decide):
    repo.label(pull)
    repo.merge(pull)
    assert decide(repo.push(), since=first.sha)[0]


def test_it_holds_for_the_entries_behind_it_in_the_queue_until_a_baseline_has_it(repo, first, pull, decide):
    repo.label(pull)
    ahead, _, _, behind = (repo.enqueue(each) for each in (repo.open()[0], pull, repo.open()[0], repo.open()[0]))
    assert decide(ahead, since=first.sha) == (False, "")
    assert decide(behind, since=first.sha)[0]
    repo.merge(repo.pulls[2])
    merged = repo.merge(pull)
    assert decide(behind, since=first.sha)[0]
    assert decide(behind, since=merged.sha) == (False, "")


def test_a_void_label_ahead_in_the_queue_accepts_nothing(repo, first, pull, decide):
    repo.label(pull, by="triager")
    repo.enqueue(pull)
    assert refused(decide(repo.enqueue(repo.open()[0]), since=first.sha), "no write access")


def test_a_change_of_base_withdraws_it(repo, first, decide):
    repo.push(branch="topic")
    pull, _ = repo.open(base="topic")
    repo.label(pull)
    assert refused(decide(repo.retarget(pull, "main")), "change of base")
