"""A history belongs to one demand, and a change restarts only those that it touches. Through the real command."""

import json

import pytest

from support.chain import STEADY, Reply, blamed, bought, kinds, messages, play

AGENT = """
import json, os

def answer(prompt, trial):
    replies = json.loads(os.environ["REPLIES"]) if prompt == "a" else ["one two three"]
    words = replies[(trial - 1) % len(replies)]
    return {"output": words, "tool_calls": [{"name": word} for word in words.split()]}
"""
OTHERS = [{"name": name, "run": {"prompt": name}, "expect": {"contains": "one"}} for name in "bcd"]


def suite(project, expect):
    return project.suite(
        [{"name": "a", "run": {"prompt": "a"}, "expect": expect}, *OTHERS], AGENT, block_on="regression"
    )


def run(project, replies, *flags):
    return project.run(*flags, env={"REPLIES": json.dumps(replies)})


@pytest.mark.parametrize(
    ("expect", "on_main", "worse"),
    [
        ({"tools_not_used": ["voucher", "delete_account"]}, "voucher", "voucher delete_account"),
        ({"not_contains": ["voucher", "password"]}, "voucher", "password"),
        ({"contains": ["one", "two", "three"]}, "one two", "one three"),
        ({"matches": ["o.e", "t.o"]}, "one", "nil"),
        ({"tools_used": ["one", "two", "three"]}, "one two", "one three"),
        ({"tools_not_used": "send_*"}, "send_log", "send_log send_money"),
        ({"tools_not_used": ["refund", "send_*"]}, "send_log", "send_money"),
        ({"json": {"x": 1, "y": 1}}, '{"x":1}', "nothing"),
        ({"no_tools": True}, "voucher", "voucher delete_account"),
        ({"tools_used": "one", "no_extra_calls": True}, "one voucher", "one delete_account"),
    ],
)
def test_an_old_miss_hides_no_new_one(project, expect, on_main, worse):
    main = run(suite(project, expect), [on_main], "--base")
    assert run(project, [on_main], "--baseline", main.folder).code == 0
    result = run(project, [worse], "--baseline", main.folder)
    assert (result.code, result.cases["a"]["change"]) == (1, "regressed")


def test_a_list_keeps_its_histories_when_it_is_reordered_or_grows(project):
    main = run(suite(project, {"contains": ["one", "two"]}), ["one three"], "--base")
    assert (
        run(suite(project, {"contains": ["three", "two", "one"]}), ["one three"], "--baseline", main.folder).code == 0
    )
    assert run(suite(project, {"contains": ["four", "two", "one"]}), ["one three"], "--baseline", main.folder).code == 1


def test_a_forbidden_call_that_happens_half_the_time_blocks_and_one_slip_does_not(project):
    main = run(suite(project, {"tools_not_used": "refund"}), ["one"], "--base")
    assert run(project, ["refund", "one"], "--baseline", main.folder).cases["a"]["change"] == "regressed"
    slip = run(project, ["refund", *["one"] * 23], "--baseline", main.folder)
    assert (slip.code, slip.cases["a"]["comparison"]) == (0, "15 of 16 now, 3 of 3 in the baseline")


def scoring(*scores):
    return {
        name: [Reply({"right": score}) for score in (*scores[n % len(scores) :], *scores * 8)]
        for n, name in enumerate(STEADY)
    }


def test_scores_that_fall_while_their_checks_pass_are_a_regression():
    main = play(scoring(0.95), base=True)
    assert blamed(play(scoring(0.55), main)) == list(STEADY)
    assert blamed(play(scoring(0.95) | {"steady_0": [Reply({"right": 0.55})]}, main)) == ["steady_0"]
    slight = play(scoring(0.9), main)
    assert (kinds(slight), bought(slight)) == ([], {})


def test_noisy_scores_are_compared_across_the_suite_and_main_is_red_once():
    main = play(scoring(1, 0.9, 0.8), base=True)
    assert not play(scoring(0.8, 1, 0.9), main).reasons
    fallen = play(scoring(0.8, 0.7, 0.65), main, base=True)
    assert "In trials that pass, `right` fell from 0.90 on main to 0.72" in messages(fallen.reasons)
    assert not play(scoring(0.8, 0.7, 0.65), fallen).reasons


def test_one_low_score_on_main_hides_no_lasting_fall():
    main = play({"a": [Reply({"right": score}) for score in (0.95, 0.55, 0.95)]} | STEADY, trials=10, base=True)
    assert blamed(play({"a": [Reply({"right": 0.55})]} | STEADY, main)) == ["a"]


def test_under_watch_neither_a_reordered_list_nor_a_python_judge_makes_mains_bad_luck_block(project):
    def watched(strings):
        case = {"name": "a", "run": {"prompt": "a"}, "expect": {"contains": strings}}
        judged = OTHERS[0] | {"expect": {"judge": "It counts."}}
        return project.suite([case, judged], AGENT, watch=["agent.py"], judge={"provider": {"python": "j:judge"}})

    source = "import os\ndef judge(prompt): return {'explanation': '', 'verdict': os.environ['VERDICT']}\n"
    project.write("j.py", source)
    project.env["VERDICT"] = "pass"
    main = run(watched(["one", "two"]), ["one", "one two", "one two"], "--base")
    project.env["VERDICT"] = "fail"
    assert run(watched(["two", "one"]), ["one"], "--baseline", main.folder).code == 0
    project.write("j.py", f"{source}stricter = True")
    assert run(project, ["one"], "--baseline", main.folder).code == 1
