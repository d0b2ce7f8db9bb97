"""`run.messages`: what was said before a case starts is handed on, and never checked."""

import json

import pytest

from evalgate import EvalgateError, check
from support.agent_server import serving
from support.model_server import ModelServer

SAID = [{"role": "user", "content": "Order 1042 came broken."}, {"role": "assistant", "content": "Sorry! Refund it?"}]
THREAD = """
def answer(prompt, messages):
    heard = " ".join(each["role"] for each in messages) or "nothing"
    return [*messages, {"role": "user", "content": prompt}, {"role": "assistant", "content": f"heard {heard}."}]

def user(messages, turn):
    return messages[0]["content"] if turn == 1 else None
"""


def heard(pairs):
    return {"equals": f"heard {' '.join(['user assistant'] * pairs) or 'nothing'}.", "not_contains": "Sorry"}


def case(messages=SAID):
    return {"name": "one", "run": {"messages": messages, "prompt": "Yes."}, "expect": heard(1)}


def test_they_are_given_to_the_agent_and_a_thread_that_repeats_them_is_not_checked(project):
    project.write(
        "evals/rows.csv",
        'id,history,pairs\na,"{}",user assistant\nb,,nothing\n'.format(json.dumps(SAID).replace('"', '""')),
    )
    project.write("evals/rows.jsonl", json.dumps({"id": "c", "history": SAID, "pairs": "user assistant"}))
    rows = {
        "name": "${id}",
        "run": {"messages": "${history}", "prompt": "Yes."},
        "expect": {"equals": "heard ${pairs}."},
    }
    cases = [
        case(),
        {"name": "turns", "turns": [{"run": case()["run"]}, {"run": {"prompt": "Yes."}}], "expect": heard(2)},
        {"name": "played", "user": {"python": "agent:user"}, "run": {"messages": SAID}, "expect": heard(1)},
        *({**rows, "dataset": f"evals/rows.{kind}"} for kind in ("csv", "jsonl")),
    ]
    result = project.suite(cases, THREAD).run()
    assert (result.code, len(result.cases)) == (0, 6), result.text
    played = next(trial for trial in result.trials if trial["case"] == "played")
    assert played["turns"][0]["prompt"]["text"] == SAID[0]["content"]


def test_an_edit_restarts_the_history_and_is_a_weakening(project):
    project.suite([case()], THREAD).commit()
    main = project.run("--base")
    project.suite([case([SAID[0], {"role": "assistant", "content": "Say yes."}])], THREAD)
    result = project.run("--baseline", main.folder, "--against", "main")
    assert (result.code, result.cases["one"]["change"]) == (1, "new")
    assert "`messages` was edited" in result.text


def test_those_that_cannot_come_before_a_prompt_are_refused(project):
    late = {"name": "late", "turns": [{"run": {"prompt": "Hi."}}, {"run": case()["run"]}], "expect": heard(1)}
    result = project.suite([case(SAID[:1]), late], THREAD).run()
    assert result.code == 2
    assert "last message to be the assistant's" in result.text
    assert "only the first turn" in result.text


def test_the_api_takes_them_as_said_before():
    reply = {"output": "Order 1042 is refunded.", "tool_calls": [{"name": "refund", "result": "refunded"}]}
    assert check(reply, {"grounded": True}, prompt="Yes.", messages=SAID)
    assert not check(reply, {"grounded": True}, prompt="Yes.")
    assert check("Order 1042.", {"grounded": True}, prompt="Yes.", messages=SAID).status == "unknown"
    assert check({**reply, "tool_calls": []}, {"no_tools": True}, prompt="Yes.", messages=SAID)
    thread = [*SAID, {"role": "user", "content": "broken"}, {"role": "assistant", "content": "Done."}]
    assert not check(thread, {"contains": "Sorry", "scope": "conversation"}, prompt="broken", messages=SAID)
    with pytest.raises(EvalgateError, match="prompt"):
        check(reply, {"grounded": True}, messages=SAID)


def test_a_model_agent_a_played_user_and_the_judge_are_shown_them(project):
    def answer(request):
        text = json.dumps(request.body)
        if "You play a person" in text:
            return json.dumps({"message": "Yes.", "done": True})
        return json.dumps({"explanation": "It does.", "verdict": "pass"}) if "It is polite" in text else "Done."

    cases = [
        {"name": "one", "user": {"goal": "A refund."}, "run": {"messages": SAID}, "expect": {"judge": "It is polite"}}
    ]
    with ModelServer(answer) as server:
        result = project.suite(cases, agent={"model": "small"}).run(env=server.env)
    assert result.code == 0, result.text
    assert [json.dumps(each.body).count("Sorry! Refund it?") for each in server.requests] == [1, 1, 1]


def test_an_http_agent_still_opens_with_its_first_body(project):
    with serving() as server:
        server.answer(json.dumps({"output": "heard user assistant."}))
        agent = {"http": server.url, "first_body": {"said": "{messages}"}, "body": {"id": "{response.id}"}}
        result = project.suite([case()], agent=agent).run()
    assert (result.code, [each.body for each in server.seen]) == (0, [{"said": SAID}]), result.text


@pytest.mark.parametrize("kind", ["python", "command", "http"])
def test_an_agent_that_would_not_get_them_is_an_error(project, kind):
    with serving() as server:
        agent = {"python": {"python": "agent:answer"}, "command": {"command": ["echo", "{prompt}"]}}.get(kind)
        agent = agent or {"http": server.url, "body": {"text": "{prompt}"}}
        result = project.suite([case()], "def answer(prompt): return prompt", agent=agent).run()
    assert (result.code, "`run.messages`" in result.text) == (3, True), result.text
