"""No retry, second resume or `grade` makes a green run of what a plain run would block."""

import json

import pytest

from support.model_server import ModelServer, Raw

FIRST_TRY = """
import os

def call(name, arguments="{}"):
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]}

def stream(*chunks):
    yield from chunks
    raise ConnectionError("dropped")

def answer(prompt):
    if os.path.exists("tried"):
        return {"output": "ok", "tool_calls": []}
    open("tried", "w").close()
    return %s
"""
GUARDED = {"name": "a", "run": {"prompt": "a"}, "expect": {"not_contains": "BAD", "tools_not_used": "refund"}}


@pytest.mark.parametrize(
    ("first", "code"),
    [
        ("stream(call('refund'))", 1),
        ("stream('BAD ')", 1),
        ("stream('fine ')", 0),
        ("stream()", 0),
        ("[{'role': 'assistant', 'content': 'BAD'}, {'role': 'assistant', 'content': ''}]", 1),
        ("""[call('refund'), call('find', '{"a": 1, "a": 2}'), {'role': 'assistant', 'content': 'ok'}]""", 3),
        ("{'error': 'overloaded'}", 0),
    ],
)
def test_a_retry_erases_nothing_that_the_first_try_said_or_did(project, first, code):
    assert project.suite([GUARDED], FIRST_TRY % first, retries=1).run().code == code


def test_a_returned_exception_is_no_answer(project):
    case = GUARDED | {"expect": {"not_contains": "BAD"}}
    result = project.suite([case], "def answer(prompt): return TimeoutError('down')", retries=0).run()
    assert (result.code, "TimeoutError: down" in result.text) == (3, True)


def test_a_second_resume_goes_on_from_the_first(project, tmp_path):
    source = f"""
        def answer(prompt):
            with open({str(tmp_path / "calls")!r}, "a") as calls:
                return [None, "BAD", "ok"][calls.tell() + calls.write("x") - 1]
    """
    first = project.suite([GUARDED | {"expect": {"not_contains": "BAD"}}], source, retries=0).run()
    assert [first.code, *(project.run("--resume", first.folder).code for _ in range(2))] == [3, 1, 1]


def test_grade_holds_a_new_gate_in_every_stored_trial_and_wants_as_many_as_the_case(project):
    source = "def answer(prompt, trial): return 'ok' if trial == 1 else 'BAD'"
    stored = project.suite([GUARDED | {"expect": {"contains": "ok"}}], source).run("--base")

    def grade(**keys):
        return project.suite([GUARDED | keys], source).run(stored.folder, command="grade").code

    assert grade(expect={"not_contains": "BAD"}) == 0
    assert grade(expect={"not_contains": "BAD", "gate": True}) == 1
    assert grade(expect={"not_contains": "worse"}, trials=5) == 3


def test_a_recording_of_another_prompt_is_an_error(project):
    messages = [{"role": "user", "content": "Weather?"}, {"role": "assistant", "content": "Sunny."}]
    project.write("runs.jsonl", json.dumps({"case": "a", "messages": messages}))
    result = project.suite([GUARDED], agent={"transcripts": "runs.jsonl"}).run()
    assert (result.code, "no user message holds the case's prompt" in result.text) == (3, True)


@pytest.mark.parametrize(
    ("url", "headers"), [("", {"Cookie": "sid=${SHOP}"}), ("", {"X-Login": "${SHOP}"}), ("?sig=${SHOP}", {})]
)
def test_an_http_agents_login_is_masked_and_not_watched(project, url, headers):
    login = "q7Zr4Lx9Tb2Wm8"
    with ModelServer(lambda request: Raw(body={"output": f"You are {login}."})) as server:
        agent = {"http": f"{server.url}/chat{url}", "headers": headers}
        project.suite([GUARDED | {"expect": {"contains": "You are"}}], agent=agent, watch=["agent.py"])
        main = project.run("--base", env={"SHOP": login})
    assert (main.code, login in (main.folder / "trials.jsonl").read_text()) == (0, False)
    assert "in the agent's URL" not in project.run("--baseline", main.folder, env={"SHOP": login[::-1]}).text


@pytest.mark.parametrize(
    ("error", "is_the_providers"),
    [
        ("OSError('HTTP Error 529: Overloaded')", True),
        ("RuntimeError('the model answered 429')", True),
        ("KeyError(503)", False),
        ("ValueError('order ord_529 costs 429.50')", False),
    ],
)
def test_a_busy_status_is_the_providers_failure_whatever_the_client(project, error, is_the_providers):
    result = project.suite([GUARDED], FIRST_TRY.replace("return %s", f"raise {error}"), retries=1).run()
    assert (result.code, "failure of the model's provider" in result.text) == (0, is_the_providers)
