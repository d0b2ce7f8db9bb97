import asyncio
import threading
import time
from email.utils import formatdate

import httpx2
import pytest

from evalgate.common.errors import CallError, RunError
from evalgate.providers import retries
from evalgate.providers.endpoint import TryAgain, Unreachable, http_fault
from evalgate.providers.retries import Throttle, with_retries
from support.judging import ask, ask_all, question
from support.model_server import ModelServer, Raw, Said, failure, verdict
from support.project import NOWHERE

both_apis = pytest.mark.parametrize("provider", ["anthropic", "openai"])
PASS = verdict("pass")


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)


def scripted(*replies):
    """A server that gives these replies in turn, and the last one for ever. It notes when each was asked for."""

    def respond(_):
        server.times.append(time.monotonic())
        return replies[min(len(server.times), len(replies)) - 1]

    server = ModelServer(respond)
    server.times = []
    return server


@both_apis
@pytest.mark.parametrize("fault", [failure(408), failure(500, retry_after=None), failure(529), Raw(0)])
def test_a_passing_fault_is_retried(provider, fault):
    with scripted(fault, fault, PASS) as server:
        assert ask(server, provider=provider).verdict == "pass"


@pytest.mark.parametrize("fault", [failure(529), Raw(0)])
def test_trouble_is_waited_out_however_many_tries_it_takes(monkeypatch, fault):
    monkeypatch.setattr(retries, "LONGEST_WAIT", 0.001)
    with scripted(*[fault] * 30, PASS) as server:
        assert ask(server).verdict == "pass"


def test_trouble_that_outlasts_the_deadline_is_named_and_never_hammered():
    with scripted(failure(529, retry_after=0)) as server:
        assert "HTTP 529" in ask(server, timeout=0.5).error
    assert len(server.requests) <= 10  # the waits double from 1 ms


@pytest.mark.parametrize("fault", [failure(400), Raw(500, headers={"x-should-retry": "false"})])
def test_a_refusal_is_an_error_at_once(fault):
    with scripted(fault) as server:
        assert ask(server).error
    assert len(server.requests) == 1


def test_a_server_that_has_answered_is_waited_for_when_it_goes_down():
    outcomes = iter(["up", *[Unreachable("down")] * 7, "back"])

    async def send(_):
        if isinstance(outcome := next(outcomes), Exception):
            raise outcome
        return outcome

    async def two_calls(throttle):
        return [await with_retries(send, throttle, 60) for _ in range(2)]

    assert asyncio.run(two_calls(Throttle(1))) == ["up", "back"]


OFF_SCHEMA = Said("{", stop="schema_enforcement_failed")


@pytest.mark.parametrize(
    ("replies", "word", "paid"),
    [([OFF_SCHEMA, PASS], "pass", 2), ([OFF_SCHEMA], None, 3), ([OFF_SCHEMA, failure(400)], None, 1)],
)
def test_a_reply_that_missed_the_schema_is_asked_for_again_and_each_is_paid_for(replies, word, paid):
    with scripted(*replies) as server:
        ruling = ask(server)
    assert (ruling.verdict, ruling.usage.input_tokens) == (word, 1000 * paid)
    assert word or "did not follow the schema" in ruling.error


@both_apis
def test_a_server_that_is_down_is_named(provider):
    with ModelServer() as server:
        assert "no answer from 127.0.0.1:9" in ask(server, provider=provider, base_url=NOWHERE).error


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": formatdate(2**32, usegmt=True)}, pytest.approx(2**32 - time.time(), rel=1e-3)),
        *(({"retry-after": junk}, None) for junk in ("soon", "-1", "nan", "inf", "1 Jan 99999 00:00:00 GMT")),
    ],
)
def test_retry_after_is_read_in_each_of_its_forms(headers, wait):
    assert http_fault(httpx2.Response(429, headers=headers, request=httpx2.Request("POST", NOWHERE))).wait == wait


def test_a_429_holds_back_every_call_for_as_long_as_the_server_asks():
    with scripted(failure(429, retry_after=0.3), PASS) as server:
        rulings = ask_all(server, [question(), question()], concurrency=1)
    assert [ruling.verdict for ruling in rulings] == ["pass", "pass"]
    assert min(server.times[1:]) >= server.times[0] + 0.3


@pytest.mark.parametrize("retry_after", [0, None, 3600])
def test_a_429_for_ever_is_an_error_by_the_deadline(retry_after):
    with scripted(failure(429, retry_after=retry_after)) as server:
        rulings = ask_all(server, [question()] * 3, timeout=0.3, concurrency=2)
    assert all("deadline" in ruling.error for ruling in rulings)


@both_apis
def test_the_deadline_ends_a_reply_that_drips(provider):
    with scripted(Raw(body=" " * 10_000, drip=0.01)) as server:
        assert "deadline of 0.2 s" in ask(server, provider=provider, timeout=0.2).error


def test_a_thousand_verdicts_pass_a_server_that_allows_ten_at_once():
    seats = threading.Semaphore(10)
    all_asked = threading.Event()

    def respond(_):
        if not seats.acquire(blocking=False):
            all_asked.set()
            return failure(429, retry_after=0.05)
        all_asked.wait(30)
        time.sleep(0.01)
        seats.release()
        return PASS

    with ModelServer(respond) as server:
        rulings = ask_all(server, [question(str(number)) for number in range(1000)])
    assert [ruling.verdict for ruling in rulings] == ["pass"] * 1000
    assert 1000 < len(server.requests) < 1100


@both_apis
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (failure(401), "key was rejected"),
        (failure(403), "no permission"),
        (failure(404), "unknown or retired"),
        (failure(402), "spend limit"),
        (failure(400, "You have reached your specified API usage limits."), "spend limit"),
        (failure(429, details={"error_code": "enforced_spend_limit_reached"}), "spend limit"),
        (failure(429, code="insufficient_quota"), "spend limit"),
        (failure(429, code="credit_balance_exhausted"), "spend limit"),
    ],
)
def test_a_fault_that_no_retry_can_mend_stops_the_run_and_says_which(provider, fault, cause):
    with scripted(fault) as server, pytest.raises(RunError, match=cause):
        ask(server, provider=provider)
    assert len(server.requests) == 1


def test_time_in_the_queue_does_not_count():
    async def send(left):
        return left

    async def queue_behind_another():
        throttle = Throttle(1)
        await throttle.acquire()
        asyncio.get_running_loop().call_later(0.3, lambda: throttle.release(refused=False))
        return await with_retries(send, throttle, 0.2)

    assert 0 < asyncio.run(queue_behind_another()) <= 0.2


def test_time_spent_on_earlier_tries_counts():
    async def send(_):
        raise TryAgain("down", wait=0.1)

    with pytest.raises(CallError, match=r"gave up after try [12]: down"):
        asyncio.run(with_retries(send, Throttle(1), 0.15))


@pytest.mark.parametrize(("refusals", "calm_seconds", "slots"), [(2, 600, 2), (4, 600, 4), (2, -1, 4)])
def test_slots_come_back_when_all_were_refused_or_things_are_calm(monkeypatch, refusals, calm_seconds, slots):
    monkeypatch.setattr(retries, "CALM_SECONDS", calm_seconds)

    async def free_slots():
        throttle = Throttle(4)
        for _ in range(refusals):
            await throttle.acquire()
            throttle.pause(0, "429")
            throttle.release(refused=True)
        waiting = [asyncio.create_task(throttle.acquire()) for _ in range(5)]
        await asyncio.sleep(0)
        return sum(task.done() for task in waiting)

    assert asyncio.run(free_slots()) == slots
