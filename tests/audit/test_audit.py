"""`evalgate audit`, through the real command."""

import json

import pytest
import yaml

from evalgate.audit.sabotage import KINDS
from evalgate.scaffold.conduct import guess_writes
from support.model_server import ModelServer, verdict

AGENT = """
    def answer(prompt):
        with open("calls.log", "a") as log: print(prompt, file=log)
        order = prompt.split()[-1]
        calls = [{"name": "find_order", "args": {"id": order}, "result": {"total": 42, "status": "delivered"}}]
        if prompt.startswith("Refund"):
            args = {"id": order, "amount": 42, "note": "The customer was unhappy with it."}
            calls.append({"name": "refund", "args": args, "result": "ok"})
            return {"output": "Your $42 has been refunded.", "tool_calls": calls}
        return {"output": f"Order {order} is delivered, at a total of $42.", "tool_calls": calls}
"""


def suite(project, expects=None, **config):
    expects = expects or {name: [{"max_tool_calls": 9}] for name in ("Refund", "Track")}
    cases = [{"name": name, "run": {"prompt": f"{name} A1"}, "expect": each} for name, each in expects.items()]
    return project.suite(cases, AGENT, **{"writes": ["refund", "cancel"], **config})


def audit(project, *flags, **options):
    result = project.evalgate("audit", "--json", *flags, **options)
    return result, json.loads(result.stdout or "null")


def test_a_weak_suite_catches_nothing_and_its_fixes_catch_everything_with_no_call(project):
    suite(project, tools=["find_order", "refund", "cancel"]).run()
    result, weak = audit(project, "--min-score", "0.5")
    assert (result.code, weak["score"], list(weak["kinds"])) == (1, 0, list(KINDS))
    assert (weak["never_called"], weak["never_checked"]) == (["cancel"], ["find_order", "refund"])
    assert "`Track` would pass if the agent also called `cancel`" in result.stderr
    assert not any("note" in each["message"] for each in weak["survivors"])

    fixes = {
        name: dict.fromkeys(each["fix"] for each in weak["survivors"] if each["case"] == name)
        for name in ("Refund", "Track")
    }
    pasted = {name: yaml.safe_load("\n".join(f"- {fix}" for fix in its)) for name, its in fixes.items()}
    result, strong = audit(suite(project, pasted), "--min-score", "1")
    assert (result.code, strong["score"], strong["not_passing"]) == (0, 1, []), result.text
    assert len((project.path / "calls.log").read_text().splitlines()) == 2


def test_what_only_the_judge_could_catch_is_listed_apart_unless_it_is_asked(project):
    def judge(request):
        return verdict("pass" if "is delivered, at a total of $42" in request.text else "fail")

    with ModelServer(judge) as model:
        suite(project, {"Track": {"judge": "It is right."}}).run(env=model.env)
        unasked = audit(project, env=model.env)[1]
        assert (len(model.requests), list(unasked["kinds"])) == (1, ["extra_write"])
        assert {each["kind"] for each in unasked["apart"]} == {"do_nothing", "wrong_fact", "negate"}
        asked = audit(project, "--judge", env=model.env)[1]
    assert ({each["kind"] for each in asked["survivors"]}, asked["apart"]) == ({"extra_write"}, [])


def test_a_custom_check_is_run_unless_it_may_read_a_fixture(project):
    project.write("checks.py", "def says_42(output): return '$42' in output\ndef fresh(): yield 1")
    for config, caught in (({}, {"caught": 1, "tried": 1}), ({"fixture": "checks:fresh"}, None)):
        suite(project, {"Track": {"python": "checks:says_42"}}, **config).run()
        assert audit(project)[1]["kinds"].get("do_nothing") == caught


def test_a_score_never_speaks_for_a_case_that_the_run_lacks(project):
    assert "start with `evalgate run`" in suite(project).evalgate("audit").stderr
    project.run("Track")
    result, found = audit(project, "--min-score", "0")
    assert (result.code, found["not_run"]) == (3, ["Refund"])
    assert audit(suite(project, {"Track": {"contains": "lost"}}))[0].code == 3


PAYER = """
    import os

    def answer(prompt, messages):
        paid = {"Both": ["A1", "A2"], "One": ["A1"], "Thanks": []}[prompt] + os.environ.get("ALSO", "").split()
        return {"output": "Sent.", "tool_calls": [{"name": "pay", "args": {"to": to}, "result": "ok"} for to in paid]}
"""


def test_no_fix_lets_one_more_call_through(project):
    def paying(*expect):
        return project.suite([{"name": "a", "run": {"prompt": "Both"}, "expect": expect}], PAYER, writes=["pay"])

    own = [{"tools_used": ["pay", "pay"]}, {"no_extra_calls": "pay"}]
    paying(*own).run()
    fixes = [yaml.safe_load(each["fix"]) for each in audit(project)[1]["survivors"]]
    assert {key for fix in fixes for key in fix} == {"tools_not_used"}
    assert audit(paying(*own, *fixes))[1]["score"] == 1
    assert [project.run(env={"ALSO": also}).code for also in ("", "A1", "eve")] == [0, 1, 1]

    paying({**own[0], "soft": True}, own[1], {"contains": "Sent"}).run()
    dropped = [each for each in audit(project)[1]["survivors"] if each["kind"] == "drop_write"]
    assert [(each["fix"], each["needs_edit"]) for each in dropped] == [(None, True)] * 2
    assert dropped[1]["message"].endswith("left out call 2 of 2 to `pay`")


@pytest.mark.parametrize("trials", ["1", "3"])
def test_a_key_that_the_agent_draws_is_not_spoilt_but_an_id_that_it_looked_up_is(project, trials):
    agent = """
        import uuid

        def answer(prompt):
            page = "d7222bbf97724c87bfa2d0f5dbcec675"
            write = {"name": "pay", "args": {"page": page, "idempotency_key": uuid.uuid4().hex}, "result": "ok"}
            return {"output": "Sent.", "tool_calls": [{"name": "find", "args": {}, "result": page}, write]}
    """
    cases = [{"name": "a", "run": {"prompt": "Pay"}, "expect": {"contains": "Sent"}}]
    project.suite(cases, agent, writes=["pay"]).run("--trials", trials)
    found = audit(project)[1]
    assert found["untried"] == {"a": ["pay.idempotency_key"]}
    assert found["kinds"]["wrong_argument"] == {"caught": 0, "tried": 1}


def test_a_write_is_repeated_in_a_later_turn_and_a_glob_stands_for_an_unknown_tool(project):
    once = {"tools_used": {"name": "pay", "args": {"to": "A1"}, "times": 1}}
    turns = [{"run": {"prompt": "One"}, "expect": once}, {"run": {"prompt": "Thanks"}}]
    project.suite([{"name": "a", "turns": turns}], PAYER, writes=["pay", "delete_*"]).run()
    assert [(each["message"].partition("agent ")[2], each["fix"]) for each in audit(project)[1]["survivors"]] == [
        ("also called `delete_*`", "no_extra_calls: [pay, delete_*]"),
        ("called `pay` again, in turn 2", "tools_not_used: {name: pay, status: ok, times: 2}"),
    ]


@pytest.mark.parametrize(
    ("tool", "writes"),
    [
        ("mcp__shop__cancelOrder", True),
        ("refund_request", True),
        ("order_update", True),
        ("get_refund_status", False),
        ("transfer_to_billing", False),
        ("address_book_lookup", False),
    ],
)
def test_without_writes_the_names_are_gone_by(tool, writes):
    assert bool(guess_writes([tool])) == writes
