import pytest

from evalgate.history.database import reading
from evalgate.history.queries import History, NotInHistory, Scope
from evalgate.history.standing import case_headline, case_standing
from evalgate.record.run import Policy, Reason, Selection
from support.past_runs import case, run, store


def past_of(name="a", limit=20, **scope):
    with reading() as database:
        return case_standing(History(database), name, Scope(trends=True, **scope), limit)


def after(runs, **options):
    for number, outcomes in enumerate(runs.split(), start=1):
        store(run(number, {"a": outcomes}))
    return past_of(**options)


def turning_point(past):
    return tuple(past[key] and past[key]["commit"] for key in ("last_good", "first_bad"))


@pytest.mark.parametrize(
    ("runs", "good", "bad"),
    [
        ("1 1 0 0", "c2", "c3"),
        ("1 0 1 0", "c3", "c4"),
        ("1 0 1", "c3", None),
        ("0 0", None, "c1"),
        ("1 E 0 E", "c1", "c3"),
        ("1 E", "c1", None),
    ],
)
def test_last_good_and_first_bad(runs, good, bad):
    assert turning_point(after(runs, limit=1)) == (good, bad)


@pytest.mark.parametrize(
    ("runs", "rate"),
    [
        ("1 1 1", 0),
        ("1 0 1 1", 1 / 4),
        ("101 111", 1 / 6),
        ("1 E 1", 0),
        ("1 1 0", 0),  # it may have broken
        ("1 0 0 0 1", 0),  # it broke, and was mended
        ("1 00000000 1", 0),
        ("0 0", None),
    ],
)
def test_a_breakage_is_no_flake(runs, rate):
    assert after(runs)["flake_rate"] == rate


def test_it_says_what_changed_with_the_breakage():
    store(run(1, {"a": "1"}, {"agent_model": "large", "config_digest": "x", "judge_model": "j"}))
    store(run(2, {"a": "0"}, {"agent_model": "small", "config_digest": "y"}))
    assert past_of()["changes"] == ["model large → small", "config edited"]
    assert past_of()["command"] == "git log --oneline c1..c2"


def test_a_commit_from_a_strangers_record_is_never_offered_as_a_command():
    store(run(1, {"a": "1"}, {"commit": "--output=x"}))
    store(run(2, {"a": "0"}))
    assert past_of()["command"] is None


def test_another_pull_request_is_not_blamed():
    store(run(1, {"a": "1"}))
    store(run(2, {"a": "0"}, {"pull_request": 7, "branch": "theirs"}))
    store(run(3, {"a": "0"}, {"pull_request": 8, "branch": "mine"}))
    assert turning_point(past_of(branch="mine")) == ("c1", "c3")
    assert turning_point(past_of()) == turning_point(past_of(branch="main")) == ("c1", None)


def test_a_pull_request_is_known_by_its_own_commit_and_not_the_test_merge():
    store(run(1, {"a": "0"}, {"pull_request": 7, "head": "pushed"}))
    assert turning_point(past_of()) == (None, "pushed")


def test_a_pass_with_the_judge_left_out_is_not_the_last_good_run():
    store(run(1, {"a": "1"}))
    store(run(2, {"a": "0"}))
    store(run(3, [case("a", "1")], policy=Policy(no_judge=True)))
    assert turning_point(past_of()) == ("c3", None)
    unjudged = case("a", "1")
    unjudged.outcomes = ""
    store(run(3, [unjudged], policy=Policy(no_judge=True)))
    assert turning_point(past_of()) == ("c1", "c2")


def test_suites_that_share_a_case_name_stay_apart():
    store(run(1, {"a": "1"}, suite="billing"))
    store(run(2, {"a": "0"}))
    assert turning_point(past_of()) == (None, "c2")
    assert turning_point(past_of(suite="billing")) == ("c1", None)


def test_a_mistyped_case_gets_the_nearest_name():
    store(run(1, {"refund_damaged": "1"}))
    with pytest.raises(NotInHistory, match="did you mean `refund_damaged`"):
        past_of("refund_damagd")


def test_a_side_branch_that_passes_does_not_shift_the_blame_to_a_later_commit():
    for number, (outcome, branch) in enumerate([("1", "main"), ("0", "main"), ("1", "mend"), ("0", "main")], start=1):
        store(run(number, {"a": outcome}, {"branch": branch}))
    assert (turning_point(past_of()), past_of()["flake_rate"]) == (("c1", "c2"), 0)
    assert turning_point(past_of(branch="mend")) == ("c3", None)


def test_a_side_branch_descends_from_the_base_as_it_was_when_it_forked():
    for number, (outcome, branch) in enumerate([("1", "main"), ("0", "topic"), ("1", "main"), ("0", "topic")], start=1):
        store(run(number, {"a": outcome}, {"branch": branch, "previous": f"c{max(1, number - 2)}" * (number > 1)}))
    assert turning_point(past_of(branch="topic")) == ("c1", "c2")


def test_a_branch_name_that_was_used_before_starts_afresh():
    store(run(1, {"a": "1"}, {"branch": "fix", "pull_request": 7}))
    store(run(2, {"a": "0"}))
    store(run(3, {"a": "0"}, {"branch": "fix", "pull_request": 9}))
    assert turning_point(past_of(branch="fix")) == (None, "c2")


def test_a_case_that_only_a_side_branch_has_is_read_there():
    store(run(1, {"other": "1"}))
    store(run(2, {"a": "0"}, {"branch": "topic"}))
    assert (past_of()["branch"], turning_point(past_of())) == ("topic", (None, "c2"))


@pytest.mark.parametrize(
    ("runs", "good", "bad", "caveat"),
    [
        ("c1:1 c1+:0", "c1", "c1+", "uncommitted edits, so its commit may not be to blame"),
        ("c1:1 c1+:0 c2:0", "c1", "c2", None),
        ("c1:1 c2:0 c2+:1 c3:0", "c1", "c2", None),
        ("c1+:1 c2:0", "c1+", "c2", None),
        ("c1+:1 c1:0", "c1+", "c1", "passed only with uncommitted edits"),
        ("c1:1 c1:0", "c1", "c1", "chance or lies outside the repository"),
    ],
)
def test_uncommitted_edits_are_told_from_commits(runs, good, bad, caveat):
    for number, (commit, outcome) in enumerate(each.split(":") for each in runs.split()):
        store(run(number, {"a": outcome}, {"commit": commit.rstrip("+"), "edited": "+" in commit}))
    past = past_of()
    assert [past[key]["commit"] + "+" * past[key]["edited"] for key in ("last_good", "first_bad")] == [good, bad]
    assert caveat in past["caveat"] if caveat else past["caveat"] is None


def test_a_pull_request_is_not_blamed_for_what_it_took_over_from_main():
    ours = {"branch": "topic", "pull_request": 7}
    store(run(1, {"a": "1"}, ours))
    store(run(2, {"a": "0"}))
    store(run(3, [case("a", "0", change="already_failing")], ours | {"head": "c3", "previous": "c1"}))
    assert "baseline had this miss already" in past_of(branch="topic")["caveat"]


@pytest.mark.parametrize(
    ("runs", "rate"),
    [("111 000 111 000", 1 / 2), ("0 0 0 0 1 1 0 0 0 1 1 1 0 0 0 1 1 0 0 0", 13 / 20), ("0 0 0", None)],
)
def test_a_commit_that_both_passes_and_misses_is_flaky_whatever_the_streaks(runs, rate):
    for number, outcomes in enumerate(runs.split()):
        store(run(number, {"a": outcomes}, {"commit": "c1"}))
    assert past_of()["flake_rate"] == rate


@pytest.mark.parametrize("other", [{"agent_model": "small"}, {"edited": True}, {"sources_digest": "a new file"}])
def test_other_code_on_the_same_commit_is_no_flake(other):
    store(run(1, {"a": "111"}))
    store(run(2, {"a": "000"}, {"commit": "c1"} | other))
    assert past_of()["flake_rate"] == 0


def test_a_deleted_case_is_removed_and_not_failing():
    after("1 0")
    store(run(3, {"b": "1"}, selection=Selection(names=["b"])))
    assert case_headline(past_of()) == "Failing on main since c2"
    store(run(4, {"b": "1"}))
    assert (past_of()["status"], case_headline(past_of())) == ("removed", "Removed from the suite on main")


def test_a_case_that_no_base_run_has_yet_is_not_removed():
    store(run(1, {"a": "0"}))
    store(run(2, {"b": "1"}, policy=Policy(base=True)))
    assert past_of()["status"] == "fail"


def test_with_no_clone_a_pull_request_goes_back_to_the_base_of_its_test_merge():
    after("1 0 1")
    for number, base in ((4, "c1"), (5, "c2")):
        ours = {"branch": f"on-{base}", "pull_request": number, "head": f"h{number}", "previous": base}
        store(run(number, {"a": "0"}, ours))
    assert (turning_point(past_of(branch="on-c1")), turning_point(past_of(branch="on-c2"))) == (
        ("c1", "h4"),
        ("c1", "c2"),
    )
    store(run(6, {"a": "0"}, {"branch": "on-c1", "pull_request": 4, "head": "h6", "previous": "c1"}))
    unsure = past_of(branch="on-c1")  # h4 may have been pushed over
    assert (turning_point(unsure), case_headline(unsure)) == ((None, None), "Failing on on-c1")
    assert "git fetch" in unsure["caveat"]


def test_records_that_claim_a_loop_of_commits_are_still_listed():
    store(run(1, {"a": "1"}, {"previous": "c2"}))
    store(run(2, {"a": "0"}))
    assert past_of()["run"]["id"] == "r2"


@pytest.mark.parametrize("other", ["1", "0"])
def test_a_tolerated_flake_is_not_blamed_for_the_break_that_follows(other):
    store(run(1, {"a": "1"}))
    reasons = [Reason(kind="regression", message="b regressed.", cases=["b"])] * (other == "0")
    cases = [case("a", "0110101", change="flaky"), case("b", other)]
    store(run(2, cases, reasons=reasons, verdict="fail" if reasons else "pass"))
    assert (case_headline(past_of()), past_of()["flaky"]) == ("Flaky on main, and not blocking", True)
    store(run(3, {"a": "00000000"}))
    assert (turning_point(past_of()), past_of()["flaky"]) == (("c2", "c3"), False)


def test_a_break_that_was_accepted_is_no_flake_though_a_trial_passed():
    store(run(1, {"a": "1"}))
    store(run(2, [case("a", "00010000", change="regressed")], verdict="pass"))
    assert case_headline(past_of()) == "Failing on main since c2"


def test_a_case_is_followed_through_its_renames():
    store(run(1, {"first": "1", "a": "0"}))
    store(run(2, [case("second", "0", baseline_name="first")]))
    store(run(3, [case("a", "0", baseline_name="second")]))
    assert turning_point(past_of()) == ("c1", "c2")


def test_a_pass_that_the_history_lacks_is_not_denied():
    assert case_headline(after("0")) == "Failing on main, with no earlier pass known"
