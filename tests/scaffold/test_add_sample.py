"""`evalgate add LOG --sample N` and `--as-user`."""

import json

import pytest
from click.testing import CliRunner

from evalgate.cli.add import command
from evalgate.common.errors import UsageError
from evalgate.scaffold.add import personal_data_in
from evalgate.suite.loader import load_suite

OUTCOME = ("--expect", "not_contains: sorry")


def run(*prompts, tool=None):
    messages = []
    for prompt in prompts:
        messages += [{"role": "user", "content": prompt}, {"role": "assistant", "content": "The agent's words"}]
    if tool:
        call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": tool, "arguments": "{}"}}]}
        messages[1:1] = [call, {"role": "tool", "tool_call_id": "c", "content": "ok"}]
    return {"messages": messages}


LOG = [
    run("Refund my broken lamp", tool="refund"),
    *(run(f"Where is order ord_{number}?", tool="lookup") for number in range(8)),
    run("Where is my parcel, the order?", tool="lookup"),
    run("Tell me a joke"),
]


@pytest.fixture
def add(project, monkeypatch):
    project.suite("- {name: first, run: {prompt: hi}, expect: {contains: hi}}\n")
    monkeypatch.chdir(project.path)

    def add(log, *args):
        project.write("log.jsonl", log if isinstance(log, str) else "\n".join(map(json.dumps, log)))
        printed = CliRunner().invoke(command, ["log.jsonl", *args], catch_exceptions=False).output
        return load_suite(None).cases[1:], printed

    return add


@pytest.mark.parametrize(
    "log", [LOG, [each["messages"] for each in LOG], json.dumps(LOG, indent=1), json.dumps({"total": 11, "runs": LOG})]
)
def test_it_chooses_unlike_runs_and_says_how(add, log):
    cases, printed = add(log, "--sample", "3", *OUTCOME)
    assert [case.run.prompt for case in cases] == ["Where is order ord_0?", "Refund my broken lamp", "Tell me a joke"]
    assert "Chose 3 of 11 runs" in printed
    assert "run 2, which stands for 9 runs: where_is_order_ord_0 (lookup)" in printed


def test_a_common_tool_comes_before_an_odd_run(add):
    log = [*LOG, *[run("Where is order ord_1? Cancel it", tool="cancel")] * 2]
    assert add(log, "--sample", "2", *OUTCOME)[0][1].run.prompt.endswith("Cancel it")


def test_sampling_again_adds_only_what_is_new(add):
    add(LOG, "--sample", "3", *OUTCOME)
    cases, printed = add(LOG, "--sample", "3", *OUTCOME)
    assert [case.run.prompt for case in cases[3:]] == ["Where is my parcel, the order?"]
    assert "The others only repeat these" in printed
    with pytest.raises(UsageError, match="has its like in the suite already"):
        add(LOG, "--sample", "3", *OUTCOME)


def test_names_are_kept_apart(add):
    log = [run("First", tool="a"), run("First", tool="b")]
    assert [case.name for case in add(log, "--sample", "2", *OUTCOME)[0]] == ["first_2", "first_3"]
    assert [case.name for case in add(LOG, "--sample", "2", "--name", "x", *OUTCOME)[0][2:]] == ["x_1", "x_2"]


def test_runs_that_cannot_be_read_are_counted(add):
    _, printed = add([{"status": 500}, *LOG, 7], "--sample", "1", *OUTCOME)
    assert "warning: 2 runs could not be read (number 1, 13)" in printed


@pytest.mark.parametrize(
    ("log", "flags", "complaint"),
    [
        (LOG, (), "a case needs the right outcome"),
        (LOG[0]["messages"], OUTCOME, "expected a log of several runs"),
        ([], OUTCOME, "expected a log of several runs"),
        ([{"status": 500}] * 2, OUTCOME, "none of its runs can be read"),
        (LOG, ("--expect", "contans: x"), "did you mean `contains`"),
    ],
)
def test_nothing_is_added_on_a_fault(add, log, flags, complaint):
    with pytest.raises(UsageError, match=complaint):
        add(log, "--sample", "2", *flags)
    assert len(load_suite(None).cases) == 1


def test_the_suite_s_rules_are_outcome_enough(project, add):
    project.write("evalgate.yaml", "evals: {agent: 'agent:answer', expect: {not_contains: lamp}}")
    add(LOG, "--sample", "2")
    assert list(project.run().statuses.values()) == ["pass", "pass", "fail"]


def test_a_played_user_has_the_user_s_words_and_none_of_the_agent_s(add):
    log = [run("Move my flight", "I am mia_li,\nto the 21st")]
    [case], _ = add(log, "--as-user", *OUTCOME)
    assert (case.turns, case.user.opening, case.user.max_turns) == (None, "Move my flight", 6)
    assert case.user.goal.endswith("asked for.\n- Move my flight\n- I am mia_li, to the 21st")
    assert [each.user.opening for each in add([*log, LOG[0]], "--sample", "2", "--as-user", *OUTCOME)[0]] == [
        "Move my flight",
        "Refund my broken lamp",
    ]


@pytest.mark.parametrize(
    ("check", "scopes"),
    [
        ("contains: 1.50", {"contains": "conversation"}),
        ("{contains: 1.50, gate: true}", {"contains": "conversation"}),
        ("{contains: 1.50, scope: reply}", {"contains": "reply"}),
        ("any_of: [{contains: 1.50}, {judge: Kind.}]", {"contains": "conversation", "judge": "reply"}),
        ("any_of:\n- contains: 1.50\n- equals: é\nmatches: x", dict.fromkeys(["contains", "equals"], "conversation")),
        ("tools_used: {name: pay, args: {sum: 1.50}}", {"tools_used": "reply"}),
    ],
)
def test_a_played_case_s_text_checks_read_every_reply(project, add, check, scopes):
    [case], _ = add([run("Move my flight")], "--as-user", "--expect", check)
    assert {part.key: part.modifiers.scope for part in case.expect[0].parts() if part.key != "any_of"} == scopes
    assert "1.50" in (project.path / "evals/cases.yaml").read_text()


@pytest.mark.parametrize("check", ["contains: [a", "sorry", "any_of: sorry", "# nothing", "contains: {? [a]: b}"])
def test_a_played_case_s_faulty_check_is_refused(add, check):
    with pytest.raises(UsageError, match="the case was not added"):
        add([run("Move my flight")], "--as-user", "--expect", check)


def test_personal_data_is_named_by_its_kind(add):
    _, printed = add([run("Please update all of my contact details", "It is mia@example.com")], *OUTCOME)
    assert "has what looks like personal data: an email address" in printed
    assert "mia@" not in printed


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("Call +47 22 33 44 55", ["a phone number"]),
        ("Call (415) 555-0132", ["a phone number"]),
        ("Charge 4242 4242 4242 4242", ["a card number"]),
        ("Pay GB82 WEST 1234 5698 7654 32", ["a bank account"]),
        ("I am 078-05-1120, born on 3 May 1980", ["a social security number", "a date of birth"]),
        ("12 Oak Street, from 192.0.2.7", ["a street address", "an IP address"]),
        ("Order 4242424242424241 of 2027-01-31 is $1,200, flight HAT1234567890, v1.2.3", []),
    ],
)
def test_what_looks_like_personal_data(text, kinds):
    assert personal_data_in(text) == kinds
