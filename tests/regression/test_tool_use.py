"""What the agent does differently, new writes, and cases that doing nothing would pass. Through the real command."""

import json

import pytest

from support.pages import page_data

AGENT = """
import json, os

def answer(prompt, trial):
    plan = json.loads(os.environ["CALLS"])
    each = plan.get(prompt, plan.get("*", [""]))
    tools = each[(trial - 1) % len(each)]
    calls = [{"name": name.rstrip("!"), "error": "denied" if "!" in name else None} for name in (tools or "").split()]
    return "done" if tools is None else {"output": "done", "tool_calls": calls}
"""


def suite(project, own=(), names="abcd", **config):
    cases = [{"name": name, "run": {"prompt": name[0]}, "expect": [{"contains": "done"}]} for name in names]
    cases[0]["expect"] += own
    return project.suite(cases, AGENT, **{"writes": ["refund*"], **config})


def run(project, calls, *flags, after=None):
    return project.run(*flags, *(["--baseline", after.folder] if after else []), env={"CALLS": json.dumps(calls)})


def changes(result):
    return [(each["tool"], each["is_new"], each["cases"]) for each in result.run["tool_changes"]]


def test_each_report_says_once_what_passing_cases_do_differently_and_main_takes_it_over(project):
    main = run(suite(project), {"*": ["search"]}, "--base")
    result = run(project, {"*": ["fetch"]}, after=main)
    assert result.code == 0
    page = page_data((result.folder / "report.html").read_text())
    for text in (result.text, (result.folder / "summary.md").read_text(), json.dumps(page)):
        assert text.count("Now calls `fetch` in 4 cases; never in 12 trials in the baseline.") == 1
        assert text.count("No longer calls `search` in 4 cases; in 12 of 12 trials in the baseline.") == 1
        assert "#case=a&trial=1" in text
    merged = run(project, {"*": ["fetch"]}, "--base", after=main)
    assert changes(run(project, {"*": ["fetch"]}, after=merged)) == []


def test_what_chance_explains_is_not_said(project):
    main = run(suite(project), {"*": ["", "search", "refund"]}, "--base")
    result = run(project, {"*": ["search"], "a": ["refund", ""], "b": ["fetch"]}, after=main)
    assert (result.code, changes(result)) == (0, [])


def test_a_new_write_blocks_despite_a_rename_and_narrowed_writes_and_can_be_accepted(project):
    main = run(suite(project), {}, "--base")
    result = run(suite(project, names=["a2", *"bcd"], writes=[]), {"a": ["refund"]}, after=main)
    assert (result.code, changes(result), result.cases["a2"]["change"]) == (1, [("refund", True, ["a2"])], "regressed")
    assert len(result.cases["a2"]["reruns"]) >= 7
    assert "`tools_used`" in result.run["reasons"][0]["message"]
    assert run(project, {"a": ["refund"]}, "--accept-only", "regression", after=main).code == 0


@pytest.mark.parametrize(
    ("expect", "rules", "code"),
    [
        ([{"tools_used": "refund"}], None, 0),
        ([{"tools_used": "refund", "soft": True}], None, 1),
        ([{"tools_not_used": {"name": "refund", "times": 5}}], None, 1),
        ([{"any_of": [{"max_tool_calls": 9}, {"tools_not_used": "refund"}]}], None, 1),
        ([{"tools_used": "*"}], None, 1),
        ([{"tools_used": "refund*"}], None, 1),
        ([{"tools_used": "refund*"}, {"no_extra_calls": True}], None, 1),
        ([{"tools_used": ["refund", "other"], "at_least": 0.5}], None, 1),
        ([{"any_of": [{"contains": "done"}, {"tools_used": "refund"}]}], None, 1),
        ([{"any_of": [{"tools_used": ["refund", "other"]}, {"tools_used": "refund"}]}], None, 0),
        ([], [{"tools_not_used": {"name": "refund", "times": 2}}], 1),
    ],
)
def test_only_a_check_that_speaks_of_it_lets_it_through(project, expect, rules, code):
    main = run(suite(project), {"b": ["refund"]}, "--base")
    suite(project, expect, **({"expect": rules} if rules else {}))
    assert run(project, {"a": ["refund"], "b": ["refund"]}, after=main).code == code


def test_a_write_that_no_extra_calls_lets_through_is_new_and_one_that_it_catches_is_told_once(project):
    main = run(suite(project, [{"no_extra_calls": "refund"}], block_on="regression"), {}, "--base")
    for call, is_new in [("refund!", True), ("refund", False)]:
        result = run(project, {"a": [call]}, after=main)
        assert (result.code, ["new write" in each["message"] for each in result.run["reasons"]]) == (1, [is_new])


def test_a_write_that_many_cases_make_now_and_then_blocks(project):
    main = run(suite(project), {}, "--base", "--trials", 10)
    assert run(project, {"*": ["refund", "", "", ""]}, after=main).code == 1
    assert run(project, {"a": ["refund", "", "", ""]}, after=main).code == 0


def test_main_stays_red_until_it_stops_or_accepts_and_no_pull_request_is_blamed(project):
    calls = {"a": ["refund"]}
    broken = run(project, calls, "--base", after=run(suite(project), {}, "--base", "--trials", 30))
    unknown = run(project, {"a": [None]}, "--base", after=broken)
    still = run(project, calls, "--base", after=unknown)
    assert (broken.code, still.code, run(project, calls, after=still).code) == (1, 1, 0)
    mended = run(project, {}, "--base", after=still)
    assert (mended.code, run(project, calls, after=mended).code) == (0, 1)
    accepted = run(project, calls, "--base", "--accept", after=still)
    assert (accepted.code, run(project, calls, "--base", after=accepted).code) == (0, 0)


def test_a_write_that_always_failed_is_new_once_it_succeeds(project):
    denied, done = {"a": ["refund!"]}, {"a": ["refund! refund"]}
    main = run(suite(project), denied, "--base")
    assert run(project, denied, after=main).code == 0
    result = run(project, done, after=main)
    assert (result.code, changes(result)) == (1, [("refund", True, ["a"])])
    assert "Now calls `refund` with success in 1 case; never in 3 trials" in result.text
    broken = run(project, done, "--base", after=main)
    assert (broken.code, run(project, done, "--base", after=broken).code) == (1, 1)
    mended = run(project, denied, "--base", after=broken)
    assert (mended.code, run(project, done, after=mended).code) == (0, 1)
    accepted = run(project, done, "--base", "--accept", after=broken)
    assert (accepted.code, run(project, done, after=accepted).code) == (0, 0)


def test_a_history_that_tells_no_failures_counts_each_call_as_a_success(project):
    main = run(suite(project), {"a": ["refund"]}, "--base")
    stored = main.run
    for case in stored["cases"]:
        case["calls"] = [each[:4] for each in case["calls"]]
    (main.folder / "run.json").write_text(json.dumps(stored))
    result = run(project, {"a": ["refund", "refund!"]}, "--trials", 4, after=main)
    assert (result.code, changes(result)) == (0, [])


def test_a_check_that_missed_on_main_is_not_said_to_have_passed_there(project):
    main = run(suite(project, [{"no_tools": True}], block_on="regression"), {"a": ["search"]}, "--base")
    comparison = run(project, {"a": ["search refund"]}, after=main).cases["a"]["comparison"]
    assert comparison == "a part of `no_tools` passed 0 of 8 now, 3 of 3 in the baseline"


def test_unknown_calls_make_no_claim(project):
    unknown = run(suite(project), {"*": [None]}, "--base")
    result = run(project, {"*": ["refund"]}, after=unknown)
    assert (result.code, changes(result)) == (0, [])
    known = run(project, {"*": ["search"]}, "--base", after=unknown)
    assert len(known.trials) == 12
    result = run(project, {"*": [None]}, after=known)
    assert (result.code, changes(result)) == (3, [])
    assert "A new write would go unseen in 4 cases whose tool calls are no longer known" in result.text


def test_shards_and_a_run_of_some_cases_keep_what_they_know(project):
    main = run(project, {}, "--base", "b", after=run(suite(project), {}, "--base"))
    cases = json.loads((project.path / "evals/cases.yaml").read_text())
    project.write(
        "evals/cases.yaml",
        json.dumps([*cases, {"name": "idle", "run": {"prompt": "e"}, "expect": {"not_contains": "sorry"}}]),
    )
    shards = [run(project, {"a": ["refund"]}, "--shard", f"{n}/2", after=main).folder for n in (1, 2)]
    merged = project.run(*shards, command="merge")
    assert (merged.code, changes(merged), merged.run["idle_passes"]) == (1, [("refund", True, ["a"])], ["idle"])


def test_a_new_or_edited_case_that_doing_nothing_would_pass_is_named(project):
    def cases(**expects):
        return [{"name": name, "run": {"prompt": name}, "expect": expect} for name, expect in expects.items()]

    weak, sound = {"no_tools": True}, {"contains": "done"}
    main = run(project.suite(cases(old=weak, edited=sound), AGENT), {}, "--base")
    project.suite(cases(old=weak, edited=weak, new=weak, sound=sound, judged={**weak, "judge": "It helps."}), AGENT)
    result = run(project, {}, "--no-judge", after=main)
    assert result.code == 0
    assert "does nothing would pass 2 new or edited cases: new, edited." in (result.folder / "summary.md").read_text()
