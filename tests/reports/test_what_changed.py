"""A diff is stored whole and once, grouped by its edit, and folded only where it is drawn."""

from datetime import UTC, datetime

import pytest

from evalgate.common.diffs import MOST_CHARS, excerpt, make_diff
from evalgate.record.calls import ToolChange
from evalgate.record.folder import RunFolder
from evalgate.record.run import Baseline
from evalgate.record.traffic import CaseTraffic, Difference, RunTraffic
from evalgate.reports import markdown, reasons, wording
from evalgate.traffic.changes import beyond_renames, group_changes
from evalgate.traffic.varying import what_varies
from support.records import case, check, decided

RULES = [f"- Rule {number} is about topic {number}." for number in range(60)]
WORDS = " ".join(f"word{number}" for number in range(3000))
EDITS = {
    "scattered": (RULES, [f"{rule} Truly." if at % 5 == 0 else rule for at, rule in enumerate(RULES)]),
    "restyled": (RULES, [rule.replace("- ", "* ") for rule in RULES]),
    "one paragraph": ([f"Be kind {WORDS}"], [f"Be curt {WORDS}"]),
}


def edited(kind):
    old, new = ("\n".join(lines) for lines in EDITS[kind])
    return make_diff(f"{old} never refund", f"{new} always refund")


def meeting(name, status, old, new, summary="The result of `find` changed"):
    difference = Difference(kind="tool_result", summary=summary, diff=make_diff(old, new))
    return case(name, check(status), traffic=CaseTraffic(differences=[difference]))


def run_of(*cases):
    run = decided(*cases, traffic=RunTraffic(mode="replay", recorded=datetime.now(UTC)))
    run.traffic.changes = group_changes(run.cases)
    return run


def comment_on(run):
    return markdown.render(run, markdown.Links(), markdown.COMMENT_BYTES)


@pytest.mark.parametrize("kind", EDITS)
def test_the_last_edit_is_stored_and_is_in_the_comment(kind):
    old, new = ("\n".join(lines) for lines in EDITS[kind])
    run = run_of(meeting("a", "fail", f"{old} never refund", f"{new} always refund"))
    assert "always refund" in run.traffic.changes[0].difference.diff
    assert "always" in comment_on(run)


@pytest.mark.parametrize("kind", ["restyled", "one paragraph"])
def test_what_is_drawn_first_is_what_was_reworded(kind):
    shown = excerpt(edited(kind))
    assert ("never refund" in shown, "always refund" in shown, len(shown) < 500) == (True, True, True)


def test_a_diff_past_the_limit_says_so():
    diff = make_diff("", "x" * 2 * MOST_CHARS)
    assert diff.endswith("\n… 200,001 more characters, past the limit of 200,000")


def test_each_distinct_edit_is_a_change_and_the_blocked_case_s_comes_first():
    harmless = [meeting(f"ok{n}", "pass", f"order {n} is shipped", f"order {n} is sent") for n in (1, 2)]
    run = run_of(*harmless, meeting("bad", "fail", "order 3 is 45 days old", "order 3 is 4 days old"))
    assert [change.cases for change in run.traffic.changes] == [["bad"], ["ok1", "ok2"]]
    in_view = comment_on(run).partition("<details>")[0]
    assert ("4 days" in in_view, "is sent" in in_view) == (True, False)


def test_a_diff_that_many_cases_share_is_held_and_stored_once(tmp_path):
    old, new = ("\n".join(lines) for lines in EDITS["restyled"])
    run, folder = run_of(*(meeting(f"c{n}", "pass", old, new) for n in range(50))), RunFolder(tmp_path)
    folder.write_run(run)
    assert folder.run_json.read_text().count("* Rule 59") == 1
    read = folder.read_run()
    assert [each.traffic for each in read.cases] == [each.traffic for each in run.cases]
    assert len({id(each.traffic.differences[0].diff) for each in read.cases}) == 1


def test_another_weekday_is_no_noise():
    assert what_varies("We ship on Monday.", "We ship on Friday.").what == ""


def test_a_new_crash_comes_before_an_old_one_and_is_told_apart():
    crashes = (case(name, check("error"), error="it raised") for name in ("old", "new"))
    run = decided(*crashes, baseline=Baseline(id="b", branch="main", blocked={"error": ["old"]}))
    assert [wording.case_notes(run, each)[-1] for each in wording.troubled(run)] == [
        "a new error",
        "an error on main too",
    ]


def test_two_reasons_name_their_case_once():
    run = decided(case("a", check("fail", gate=True), check("fail")))
    assert list(reasons.told_once(run)) == [
        "1 case missed a gate: a.",
        "That case also missed a check in `containment`, which has no threshold.",
    ]
    assert "\n1 case missed a gate and missed a check in" in comment_on(run)


def test_among_equals_a_model_comes_first_and_a_timing_last():
    varies, volatile = what_varies('{"took_ms": 8372, "days": 3}', '{"took_ms": 14, "days": 3}')
    assert (volatile, what_varies("days: 3", "days: 4").what) == ((r"took_ms\W+[\d.]+",), "")
    differences = [
        Difference(kind="tool_result", summary="The result of `find` changed", varies=varies, volatile=volatile),
        Difference(kind="tool", summary="The tool `pay` was added"),
        Difference(kind="system", summary="The system prompt changed"),
        Difference(kind="model", summary="The model changed"),
    ]
    run = run_of(case("a", check("fail"), traffic=CaseTraffic(differences=differences)))
    assert [change.difference for change in run.traffic.changes] == differences[::-1]


@pytest.mark.parametrize(("now_calling", "left"), [(["a"], 0), (["a", "b"], 2)])
def test_a_rename_is_said_once(now_calling, left):
    renamed = Difference(kind="tool", summary="The tool `find` was renamed to `seek`", name="seek", former="find")
    run = run_of(case("a", check("pass"), traffic=CaseTraffic(differences=[renamed])))
    uses = [("find", False, ["a"]), ("seek", True, now_calling)]
    told = [
        ToolChange(tool=tool, is_new=is_new, cases=cases, trial=1, trials_before=3, called_before=0)
        for tool, is_new, cases in uses
    ]
    assert len(beyond_renames(told, run.traffic.changes)) == left
