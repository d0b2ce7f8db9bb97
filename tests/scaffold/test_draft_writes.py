"""What `draft` and `audit` make of a write's arguments, its outcome and its turn."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from evalgate.audit.fixes import candidates
from evalgate.audit.sabotage import sabotages
from evalgate.checks.subset import Fit, fit
from evalgate.record.reply import Message, Reply, ToolCall, Turn
from evalgate.scaffold.conduct import Conduct, side_by_side
from evalgate.scaffold.proposals import agreed_writes, propose, signs_of_work
from evalgate.scaffold.splicing import Splicer
from evalgate.scaffold.writes import guess_writes
from evalgate.traffic.volatile import Volatile

SOON = str(datetime.now(UTC).date() + timedelta(days=3))
AGENT = """
import os

def answer(prompt, messages, trial):
    wrong = os.environ.get("WRONG")
    args = {"filter": {"id": 1 if wrong else {"$in": [1, 2]}}}
    if prompt in ("Move it", "Yes"):
        if (prompt == "Yes") == bool(wrong):
            return {"output": "Sure?", "tool_calls": []}
        args = {"to": ["a", "b"] if trial % 2 else ["b", "a"], "note": f"Thanks a lot, take {trial}"}
    elif prompt != "Purge":
        args = {"to": prompt}
    return {"output": "Done.", "tool_calls": [{"name": "pay", "args": args, "result": "ok"}]}
"""
TURNS = "- name: turns\n  turns:\n    - run: {prompt: Move it}\n    - run: {prompt: 'Yes'}\n"


def trials(*calls):
    return side_by_side([Conduct([Turn(None, Reply("Done.", tool_calls=each))], ["pay"], Volatile()) for each in calls])


def drafted(*args, before=()):
    [entry] = agreed_writes(trials(*([*before, ToolCall("pay", each, each)] for each in args)))
    return entry["args"] if isinstance(entry, dict) else {}


def test_code_and_repeated_text_are_no_prose():
    code, text = {"q": "DELETE FROM users WHERE id = 42"}, {"body": "Your table is ready."}
    assert (drafted(code), drafted(text, text), drafted(text)) == (code, text, {})


@pytest.mark.parametrize(("tool", "kept"), [("find_slot", {"due": SOON}), ("get_time", {})])
def test_a_date_from_a_lookup_is_steady(tool, kept):
    assert drafted({"due": SOON}, before=[ToolCall(tool, {}, {"day": SOON})]) == kept


@pytest.mark.parametrize("days", [1, 45, 500, -30])
@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT10:00", "%m/%d/%Y", "%d.%m.%Y", "%B %d", "%A", "%Y%m%d", "log_%Y-%m-%d.txt"]
)
def test_a_date_that_nobody_gave_may_follow_from_the_clock(days, form):
    args = {"due": (datetime.now(UTC) + timedelta(days)).strftime(form)}
    assert drafted(args, args) == {}
    assert drafted(args, before=[ToolCall("find_slot", args, args)]) == {}


def test_a_date_in_numbers_may_follow_from_the_clock():
    args = {"at": int(datetime.now(UTC).timestamp()), "on": {"month": 1, "day": 3}, "id": 1000000007}
    assert drafted(args) == {"id": 1000000007}


@pytest.mark.parametrize(("prompt", "given"), [("Pay on May 20", ""), ("Pay", '{"due": "05/20/2024"}')])
def test_a_date_that_the_case_gave_is_steady(prompt, given):
    call = ToolCall("pay", {"due": "2024-05-20"}, "ok")
    trial = Conduct([Turn(Message("user", prompt), Reply("Done.", tool_calls=[call]))], ["pay"], Volatile(), given)
    assert trial.steady_arguments(call) == {("due",): "2024-05-20"}


@pytest.mark.parametrize("tool", ["pay", "find_slot"])
def test_no_answer_is_held_to_the_agents_own_date(tool):
    day = datetime.now(UTC).date() + timedelta(45)
    call = ToolCall(tool, {"day": str(day)}, {"day": str(day), "weekday": f"{day:%A}" if tool == "pay" else ""})
    turn = Turn(Message("user", "Book it"), Reply(f"{day:%A}, {day:%B} {day.day}.", tool_calls=[call]))
    made = [Conduct([turn], ["pay"], Volatile())]
    assert not any("contains" in check for check in (*propose(made).checks, *signs_of_work(made)))


def test_an_argument_that_no_pattern_can_hold_costs_no_other():
    assert drafted({"table": "logs", "query": {"name": {"$matches": "("}}}) == {"table": "logs"}


def test_a_url_with_a_secret_keeps_its_host():
    pattern = drafted({"url": "https://good.example/h?k=***"})
    fits = [fit(pattern, {"url": f"https://{host}.example/h?k=abc"}) for host in ("good", "evil")]
    assert fits == [Fit.YES, Fit.NO]


def test_a_write_that_was_made_to_fail_ran():
    made = trials([ToolCall("pay", {"to": "bob"}, "timed out", "error", stood_in=True)])
    checks, once = propose(made).checks, {"name": "pay", "times": 2}
    assert checks[0] == {"tools_used": [{"name": "pay", "args": {"to": "bob"}, "status": "error"}]}
    assert {"tools_not_used": [once]} in checks
    [twice] = [each for each in sabotages(made[0], {}, None) if each.kind == "repeat_write"]
    assert list(candidates(twice, made)) == [{"tools_not_used": once}]


def test_in_doubt_a_tool_is_a_write():
    writes = ["check_in", "checkout", "mark_read", "rollback", "search_and_replace", "turn_off_lights"]
    assert guess_writes([*writes, "think", "web_search", "check_invoice"]) == writes


def test_a_verb_of_change_outweighs_a_word_for_looking():
    names = ["list_remove_member", "list_add", "status_update", "count_increment", "read_write_file", "view_reset"]
    writes = dict.fromkeys([*names, "status_change"], "") | {
        "purge": "Permanently deletes events, including read-only ones.",
        "tidy": "Gets rid of old events and removes the read-only ones.",
        "shred": "Shreds files, even if read-only. Does not change the index.",
        "arrive": "Checks in a guest.",
    }
    reads = {"get_last_update": "", "refund_status": "", "sql": "Runs a query. Read-only.", "dry": "Changes nothing."}
    assert guess_writes(writes | reads, writes | reads) == sorted(writes)


@pytest.mark.parametrize("header", ["|", ">", "|+", "|-"])
def test_a_last_block_of_text_gains_no_line_ending(header):
    splicer = Splicer(f"a: {header}\n  pay d")
    splicer.add_keys(splicer.root, {"b": 1})
    assert yaml.safe_load(splicer.result()) == {"a": "pay d", "b": 1}


def test_an_early_write_and_a_lost_query_fail_and_what_is_unchecked_is_named(project):
    project.suite(TURNS + "- {name: query, run: {prompt: Purge}}\n", AGENT, writes=["pay"])
    assert "`pay.note`" in project.evalgate("draft", "--yes").text
    turns = yaml.safe_load((project.path / "evals/cases.yaml").read_text())[0]
    assert turns["turns"][0]["expect"] == [{"tools_not_used": ["pay"]}]
    assert turns["expect"][0]["tools_used"][0]["args"] == {"to": {"$any_order": ["a", "b"]}}
    audit = json.loads(project.evalgate("audit", "--json").stdout)
    assert (audit["survivors"], audit["untried"], audit["not_passing"]) == ([], {"turns": ["pay.note"]}, [])
    assert [project.run(name, env={"WRONG": "1"}).code for name in ("turns", "query")] == [1, 1]


TWICE = """
import os

def answer(prompt, case):
    first = {"name": "pay", "args": {"to": "al"}, "result": "ok"}
    later = first if case == "same" else {**first, "args": {"to": "bo"}}
    first = {**later, "result": None, "error": "needs a code"} if case == "refused" else first
    turns = [[first, later], []] if os.environ.get("WRONG") else [[first], [later]]
    return {"output": "Done.", "tool_calls": turns[prompt == "Yes"]}
"""


@pytest.mark.parametrize("name", ["other", "same", "refused"])
def test_a_write_is_too_early_though_its_tool_also_runs_in_that_turn(project, name):
    case = TURNS.replace("name: turns", f"name: {name}")
    project.suite(case + "  expect: [{contains: Done}]\n", TWICE, writes=["pay"]).run()
    [early] = [each for each in json.loads(project.evalgate("audit", "--json").stdout)["survivors"] if each["turn"]]
    project.evalgate("draft", "--yes", name)
    cases = (project.path / "evals/cases.yaml").read_text()
    assert yaml.safe_load(cases)[0]["turns"][0]["expect"] == [
        {"tools_not_used": [yaml.safe_load(early["fix"])["tools_not_used"]]}
    ]
    assert (project.run().code, project.run(env={"WRONG": "1"}).code) == (0, 1)
    assert "Nothing to add" in project.evalgate("draft", "--yes", name).text


def test_drafting_a_named_case_lets_no_more_calls_past_a_turns_guardrail(project):
    guarded = TURNS.replace("Move it}\n", "Move it}\n      expect: {no_extra_calls: pay}\n")
    project.suite(guarded, AGENT, writes=["pay"])
    assert "would weaken the case" in project.evalgate("draft", "--yes", "turns").text
    assert "tools_used" not in (project.path / "evals/cases.yaml").read_text()


def test_arguments_that_agree_are_not_called_prose(project):
    project.suite("- {name: a, run: {prompt: al}, expect: {tools_used: pay}}\n", AGENT, writes=["pay"])
    text = project.evalgate("draft", "--yes", "a").text
    assert ("though the trials agree: `pay.to`" in text, "prose" in text) == (True, False)


def test_a_fix_names_its_turn_and_holds_on_every_row(project):
    expect = "  expect: [{tools_used: pay}]\n"
    rows = "- name: row_${to}\n  dataset: rows.csv\n  run: {prompt: '${to}'}\n"
    project.suite(TURNS + expect + rows + expect, AGENT, writes=["pay"]).write("rows.csv", "to\nal\nbo\n")
    project.run("--trials", "2")
    survivors = json.loads(project.evalgate("audit", "turns", "row_al", "--json").stdout)["survivors"]
    found = {(each["case"], each["kind"]): each for each in survivors}
    assert (found["turns", "extra_write"]["fix"], found["turns", "extra_write"]["turn"]) == ("tools_not_used: pay", 1)
    assert "$any_order" in found["turns", "wrong_argument"]["fix"]
    assert (found["row_al", "wrong_argument"]["fix"], found["row_al", "wrong_argument"]["needs_column"]) == (None, True)
    assert found["row_al", "repeat_write"]["fix"]
