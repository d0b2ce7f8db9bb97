"""Which requests get the baseline's answers, and which failures of a live call make the trial an error."""

import json

import pytest

from evalgate.common.masking import Masker
from evalgate.traffic.recording import Playback
from evalgate.traffic.sent import PLACEHOLDER, Sent
from evalgate.traffic.tape import Response, Tape
from evalgate.traffic.trial_recorder import TrialRecorder

URL = "http://127.0.0.1/v1/chat/completions"
KEYLESS = {"authorization": f"Bearer {PLACEHOLDER}OPENAI_API_KEY"}


def request(text, url=URL, headers=None, **fields):
    body = {"model": "m", "messages": [{"role": "user", "content": text}], **fields}
    return Sent(url, headers or {}, json.dumps(body).encode())


def answer(text):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return Response(status=200, body=json.dumps({"object": "chat.completion", "choices": [choice]}))


def new_tap(playback=None):
    return TrialRecorder(Tape(case="c", trial=1, session_id="id-0000"), playback, [], Masker(), replaying=True)


def after(*exchanges, replays=True):
    """A tap for the trial whose baseline made these calls."""
    base = new_tap()
    for text, response in exchanges:
        base.end(base.begin(request(text)), response)
    return new_tap(Playback(None, base.tape, replays))


def answers(tap, *requests):
    given = (tap.begin(each if isinstance(each, Sent) else request(each)).answer for each in requests)
    return [each and json.loads(each.body)["choices"][0]["message"]["content"] for each in given]


RECORDED = [("a", answer("1")), ("b", answer("2")), ("a", answer("3"))]


@pytest.mark.parametrize(
    ("asked", "given", "source"),
    [
        ("baa", ["2", "1", "3"], "replayed"),
        ("bb", ["2", None], "continued"),
        ("axb", ["1", None, None], "continued"),
        ("xa", [None, None], "live"),
    ],
)
def test_each_answer_is_given_once_until_a_request_has_none(asked, given, source):
    tap = after(*RECORDED)
    assert (answers(tap, *asked), tap.source) == (given, source)


@pytest.mark.parametrize(
    "other",
    [
        {"temperature": 1},
        {"model": "n"},
        {"url": URL.replace("127.0.0.1", "localhost")},
        {"headers": {"openai-beta": "x"}},
    ],
)
def test_a_request_that_differs_anywhere_is_live(other):
    assert answers(after(*RECORDED), request("a", **other)) == [None]


def test_a_key_and_a_cache_key_make_no_difference():
    assert answers(after(*RECORDED), request("a", headers=KEYLESS, prompt_cache_key="new")) == ["1"]


def test_neither_a_failed_response_nor_a_tape_that_is_only_compared_is_replayed():
    assert answers(after(("a", Response(status=429))), "a") == [None]
    assert answers(after(*RECORDED, replays=False), "a") == [None]


def test_a_live_call_with_no_key_is_refused_and_no_later_call_makes_up_for_it():
    tap = after(*RECORDED)
    assert tap.begin(request("x", headers=KEYLESS)).answer.status == 401
    tap.end(tap.begin(request("y")), answer("fine"))
    assert (tap.failure.is_final, "OPENAI_API_KEY" in tap.failure.reason) == (True, True)


@pytest.mark.parametrize(
    ("statuses", "fails"),
    [([401], True), ([403], True), ([500], True), ([0], True), ([500, 200], False), ([400], False), ([422], False)],
)
def test_a_live_call_that_fails_is_an_error_unless_a_later_one_works(statuses, fails):
    tap = after(*RECORDED)
    for status in statuses:
        tap.end(tap.begin(request("x")), answer("ok") if status == 200 else Response(status=status), failed=not status)
    assert bool(tap.failure) == fails


@pytest.mark.parametrize(("status", "fails"), [(401, True), (403, True), (500, False)])
def test_with_nothing_to_replay_only_a_refused_key_is_evalgate_s_error(status, fails):
    tap = new_tap()
    tap.end(tap.begin(request("x")), Response(status=status))
    assert bool(tap.failure) == fails


def test_a_model_call_that_cannot_be_read_leaves_the_trial_s_calls_unknown():
    tap = after(*RECORDED)
    tap.begin_turn("a")
    answers(tap, "a", Sent(URL, {}, b"\x1f\x8b compressed"))
    assert ("cannot read" in tap.unseen, tap.source) == (True, "continued")
