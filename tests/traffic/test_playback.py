"""Which requests get the baseline's answers, and which failures of a live call make the trial an error."""

import json

import pytest

from evalgate.common.masking import Masker
from evalgate.traffic.playback import Playback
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
        {"headers": {"x-portkey-config": "pc-cheap"}},
        {"headers": {"helicone-prompt-id": "terse"}},
    ],
)
def test_a_request_that_differs_anywhere_is_live(other):
    assert answers(after(*RECORDED), request("a", **other)) == [None]


def test_a_key_and_a_cache_key_make_no_difference():
    assert answers(after(*RECORDED), request("a", headers=KEYLESS, prompt_cache_key="new")) == ["1"]


@pytest.mark.parametrize(
    "name",
    ["user-agent", "x-stainless-retry-count", "x-request-id", "traceparent", "x-portkey-api-key", "idempotency-key"],
)
def test_a_header_that_differs_by_itself_makes_no_difference(name):
    assert answers(after(*RECORDED), request("a", headers={name: "1"})) == ["1"]


def test_a_released_tape_is_matched_without_routing_headers():
    tape = after(*RECORDED).playback.tape
    for exchange in tape.exchanges:
        exchange.request.has_routing = False
    routed = [request(text, headers={"x-portkey-config": "pc-cheap"}) for text in "aba"]
    assert answers(new_tap(Playback(None, tape, True)), *routed) == ["1", "2", "3"]


@pytest.mark.parametrize(("before", "now", "given"), [(600, 5, None), (None, 5, None), (600, 20, "1"), (5, 5, "1")])
def test_a_timeout_that_is_cut_to_under_the_recorded_wait_goes_live(before, now, given):
    tap = after(*RECORDED)
    recorded = tap.playback.tape.exchanges[0].response
    recorded.waited, recorded.timeout = 10, before
    assert answers(tap, request("a", headers={"x-stainless-timeout": str(now)})) == [given]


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
    [([401], True), ([403], True), ([500], True), ([0], True), ([500, 200], False), ([400], True), ([200, 422], True)],
)
@pytest.mark.parametrize("recorded", [RECORDED, []])
def test_a_live_call_that_fails_is_an_error_unless_a_later_one_works(recorded, statuses, fails):
    tap = after(*recorded) if recorded else new_tap()
    for status in statuses:
        tap.end(tap.begin(request("x")), answer("ok") if status == 200 else Response(status=status), failed=not status)
    assert bool(tap.failure) == fails


def other_api(path, **body):
    return Sent(f"http://127.0.0.1/v1/{path}", {}, json.dumps({"model": "n", **body}).encode())


@pytest.mark.parametrize(
    ("later", "makes_up"),
    [
        (request("x", model="n"), True),
        (other_api("messages", messages=[{"role": "user", "content": [{"type": "text", "text": "x"}]}]), True),
        (other_api("responses", input="x", instructions="Is this abuse?"), False),
        (other_api("embeddings", input="x"), False),
        (request("y"), False),
    ],
    ids=["another model", "another provider", "another task", "an embedding", "another question"],
)
def test_only_a_retry_or_a_fallback_makes_up_for_a_failure(later, makes_up):
    tap = new_tap()
    tap.end(tap.begin(request("x")), Response(status=529))
    tap.end(tap.begin(later), answer("ok"))
    assert (tap.failure is None) == makes_up


def test_the_next_turn_does_not_make_up_for_a_failure():
    tap = new_tap()
    for response in (Response(status=529), answer("ok")):
        tap.begin_turn("x")
        tap.end(tap.begin(request("x")), response)
    assert tap.failure.may_pass


@pytest.mark.parametrize("is_guarded", [True, False])
def test_a_call_that_the_agent_gives_up_has_failed_unless_another_answer_came_meanwhile(is_guarded):
    tap = new_tap()
    call = tap.begin(request("x"))
    if is_guarded:
        tap.end(tap.begin(request("Is x abuse?")), answer("yes"))
    tap.end(call, Response(status=0), left=True)
    assert (tap.failure is None) == is_guarded


@pytest.mark.parametrize("response", [Response(status=400), Response(status=200, body='{"error": "no credit"}')])
def test_a_failure_is_not_recorded_and_one_that_a_release_recorded_is_not_replayed(response):
    tape = after(("a", response)).playback.tape
    assert tape.exchanges[0].response is None
    tape.exchanges[0].response = response
    assert answers(new_tap(Playback(None, tape, True)), "a") == [None]


@pytest.mark.parametrize(("said", "restarts"), [("No such container.", True), ("Your credit balance is low.", False)])
def test_a_refusal_to_go_on_from_a_replay_is_known_after_other_live_calls(said, restarts):
    tap = after(*RECORDED)
    answers(tap, "a")
    tap.end(tap.begin(other_api("embeddings", input="x")), Response(status=200, body='{"data": []}'))
    for status in (529, 400):
        tap.end(tap.begin(request("x", container="c")), Response(status=status, body=said))
    assert tap.needs_live_restart == restarts


def test_a_model_call_that_cannot_be_read_leaves_the_trial_s_calls_unknown():
    tap = after(*RECORDED)
    tap.begin_turn("a")
    answers(tap, "a", Sent(URL, {}, b"\x1f\x8b compressed"))
    assert ("cannot read" in tap.unseen, tap.source) == (True, "continued")
