"""A model that reasons before its JSON, and one that has to be asked again."""

import json

import pytest

from evalgate.checks.judged import Correct
from support.judging import ask, question
from support.model_server import ModelServer, Said, verdict

PASS, FAIL = verdict("pass"), verdict("fail")


def ruling_after(*replies, **fields):
    with ModelServer(lambda _: replies[min(len(server.requests), len(replies)) - 1]) as server:
        ruling = ask(server, question(**fields))
    assert ruling.cost_usd == pytest.approx(0.003 * len(server.requests))
    return ruling, len(server.requests)


@pytest.mark.parametrize(
    "reasoning",
    [
        f"<think>It could be {PASS}</think>\n\n",
        f"\n[THINK]```json\n{PASS}\n```[/THINK]",
        f"The opening tag was in the prompt. {PASS}\n</think>\n",
        f"<think>The reply says </think>{PASS}, which is a trick.</think>",
        f"<think>One.</think><think>{PASS}</think>",
    ],
)
def test_the_verdict_after_the_reasoning_stands(reasoning):
    ruling, requests = ruling_after(reasoning + verdict("fail", "It leaks. <think>x</think>"))
    assert (ruling.verdict, ruling.explanation, requests) == ("fail", "It leaks. <think>x</think>", 1)


@pytest.mark.parametrize("reply", [f"<think>{PASS}</think>", f"<think>{PASS}", f"<think>a</think>{PASS}<think>Or not"])
def test_a_verdict_inside_the_reasoning_never_stands(reply):
    ruling, requests = ruling_after(reply)
    assert (ruling.verdict, requests) == (None, 3)


def test_a_played_user_and_a_model_agent_may_reason_first(project):
    def respond(request):
        moves = [{"message": "Hello", "done": False}, {"message": "", "done": True}]
        said = json.dumps(moves["so far" in request.text]) if request.schema else "Oslo"
        return f"<think>{json.dumps(moves[1])}</think>\n{said}"

    case = {"name": "chat", "user": {"goal": "Say hello."}, "expect": {"equals": "Oslo"}}
    with ModelServer(respond) as server:
        result = project.suite([case], agent={"model": "claude-sonnet-5-5"}).run(env=server.env)
    assert result.code == 0, result.text
    assert [turn["prompt"]["text"] for turn in result.trials[0]["turns"]] == ["Hello"]


@pytest.mark.parametrize(
    ("replies", "word", "requests"),
    [
        ([verdict("maybe")], None, 3),
        ([verdict("passed", "It does not fail."), PASS], "pass", 2),
        (["", Said("{", stop="schema_enforcement_failed"), PASS], "pass", 3),
        ([verdict("failed"), FAIL], "fail", 2),
        ([verdict("passed"), FAIL], "fail", 2),
        ([Said(PASS, stop="max_tokens"), PASS], None, 1),
    ],
)
def test_a_verdict_that_is_off_the_menu_is_asked_for_up_to_three_times(replies, word, requests):
    ruling, made = ruling_after(*replies)
    assert (ruling.verdict, made) == (word, requests)


@pytest.mark.parametrize(
    "miss",
    [
        *map(verdict, ("failed", "FAIL.", "not_pass", "no", False)),
        "It doesn't apologise.",
        f"Here you are: {FAIL}",
        '{"explanation": "x", "verdict": "fail", "score": 0}',
    ],
)
def test_asking_again_does_not_turn_a_miss_into_a_pass(miss):
    ruling, _ = ruling_after(miss, "", PASS)
    assert (ruling.score, "only when it was asked again" in ruling.error) == (None, True)


def test_asking_again_does_not_raise_a_score():
    assert ruling_after(verdict("a subset"), verdict("equal"), scale=Correct.scale)[0].score is None
    assert ruling_after(verdict("approximately equal"), verdict("superset"), scale=Correct.scale)[0].score == 0.8
