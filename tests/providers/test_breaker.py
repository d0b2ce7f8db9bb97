import threading
from itertools import count

import pytest

from evalgate.common.errors import RunError
from support.judging import ask_all, question
from support.model_server import ModelServer, failure, verdict

PASS = verdict("pass")


def questions(*outputs):
    return [question(output) for output in outputs]


def refusing(request):
    return failure(400, "The image is broken.") if "@bad@" in request.text else PASS


def test_one_fault_on_every_request_stops_the_run_whatever_ids_it_quotes():
    ids = count(9)
    server = ModelServer(lambda _: failure(400, f"Unknown field. (request req_{next(ids)}f)"))
    with server, pytest.raises(RunError, match=r"5 requests in a row met the same fault: .*Unknown field"):
        ask_all(server, questions(*"x" * 50), provider="openai", concurrency=1)
    assert len(server.requests) < 10


def test_a_few_bad_cases_in_a_row_cost_only_themselves():
    with ModelServer(refusing) as server:
        rulings = ask_all(server, questions("ok", *["@bad@"] * 19, "ok"), provider="openai", concurrency=1)
    assert [ruling.verdict for ruling in rulings] == ["pass", *[None] * 19, "pass"]


def test_a_fault_that_sets_in_later_stops_the_run_too():
    with ModelServer(refusing) as server, pytest.raises(RunError, match="20 requests in a row"):
        ask_all(server, questions("ok", *["@bad@"] * 30), provider="openai", concurrency=1)


def test_quick_refusals_do_not_outvote_a_slow_answer():
    all_asked = threading.Event()

    def respond(request):
        if len(server.requests) == 9:
            all_asked.set()
        if "@slow@" in request.text:
            all_asked.wait(30)
        return refusing(request)

    with ModelServer(respond) as server:
        rulings = ask_all(server, questions("@slow@", *["@bad@"] * 8), provider="openai", concurrency=2)
    assert rulings[0].verdict == "pass"
