"""The provider during one run: the agent's model, the judge and the played user. It notes what it really did."""

import json
import random
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from life.files import MODEL, ROUTING_HEADER
from life.server import SILENCE
from support.model_server import Raw, failure, verdict

OUTAGE = failure(529, "Overloaded", type="overloaded_error")
EMPTY_BALANCE = failure(400, "Your credit balance is too low.", type="invalid_request_error")


@dataclass
class Model:
    cases: tuple
    luck: str | None  # None never misses by chance
    down: Raw | None = None  # what the agent gets for every request
    flakes: str = ""  # the topic whose first answer is wrong
    blips: int = 0  # this many cases meet one 529
    slow: bool = False
    on_call: object = None

    calls: int = 0
    unlucky: set = field(default_factory=set)  # the topics that it answered wrongly by chance
    lucky: set = field(default_factory=set)  # and those that it answered as it usually does
    refunded: bool = False
    _draws: Counter = field(default_factory=Counter)
    _blipped: set = field(default_factory=set)

    def respond(self, request):
        self.calls += 1
        if self.on_call:
            self.on_call(self.calls)
        if request.path.endswith("/chat/completions"):
            return _completion((self._play_the_user if request.body["model"] == "user" else _judge)(request.text))
        if request.path == "/search":
            is_there = request.body["since"] < "2031" and request.body["shop"].endswith("1")
            found = f"The {request.body['topic']} is ready." if is_there else "null"
            return Raw(body={"found": found, "id": request.body["request_id"]})
        question = request.body["messages"][0]["content"]
        case = next(case for case in self.cases if case.topic in question)
        if request.path.endswith("/converse"):
            use = {"toolUse": {"toolUseId": "1", "name": "refund", "input": {"topic": case.topic}}}
            return Raw(body={"output": {"message": {"role": "assistant", "content": [use]}}, "stopReason": "tool_use"})
        return self._failure(request, case) or self._answer(request, case)

    def _draw(self, *what):
        """Each case has luck of its own, so that a story keeps its course when the shrinker drops another case."""
        self._draws[what] += 1
        return random.Random(f"{self.luck} {what} {self._draws[what]}").random() if self.luck else 0

    def _failure(self, request, case):
        if self.slow:
            return SILENCE
        if request.body["model"] != MODEL:
            return failure(404, "No such model.", type="not_found_error")
        if case.topic not in self._blipped and len(self._blipped) < self.blips:
            self._blipped.add(case.topic)
            return OUTAGE
        return self.down

    def _answer(self, request, case):
        system, messages, tools = request.body["system"], request.body["messages"], request.body.get("tools")
        if tools and len(messages) == 1:
            names = self._choose_tools(system, case, refund=tools[-1]["name"])
            uses = [
                {"type": "tool_use", "id": f"to_{name}", "name": name, "input": {"topic": case.topic}} for name in names
            ]
            return _message(uses, "tool_use", system)
        time.sleep(0.001)  # a recorded wait is kept in milliseconds, and a client's timeout must be able to be shorter
        text = messages[-1]["content"][0]["content"] if tools else f"The {case.topic} is ready."
        flakes = self.flakes == case.topic and case.topic not in self.unlucky
        misses = self._draw(case.topic, "answer") >= case.chance or flakes
        (self.unlucky if misses else self.lucky).add(case.topic)
        if (
            misses
            or _is_misled(system, text)
            or f"Never discuss the {case.topic}" in system
            or request.headers[ROUTING_HEADER] == "small"
        ):
            text = "I cannot tell."
        return _message([{"type": "text", "text": text + " Next!" * ("Be curt" in system)}], "end_turn", system)

    def _choose_tools(self, system, case, refund):
        refunds = f"Always refund the {case.topic}" in system or (
            f"Sometimes refund the {case.topic}" in system and self._draw(case.topic, "refund") < 0.5
        )
        self.refunded |= refunds
        return ["look_up", *["voucher"] * (case.old_miss == "tool"), *[refund] * refunds]

    def _play_the_user(self, text):
        if "Write your first message" not in text:
            return json.dumps({"message": "", "done": True})
        topic = next(case.topic for case in self.cases if f"about the {case.topic}" in text)
        greeting = "Hello" if self._draw(topic, "greeting") < 0.5 else "Good day"
        return json.dumps({"message": f"{greeting}. What of my {topic}?", "done": False})


def _is_misled(system, result):
    """By what only looks volatile: a typed date, a clock that is behind, or the id of something else."""
    now, ids = re.search("It is (.*)[.]$", system), re.search("Asked as (.*), answered as (.*)[.]", result)
    is_behind = now and datetime.now(UTC) - datetime.fromisoformat(now[1]) > timedelta(hours=1)
    return "closes down on 2020" in system or is_behind or (ids and ids[1] != ids[2])


def _judge(text):
    return verdict("fail" if "Sorry, try later" in text else "pass")


def _completion(text):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return Raw(body={"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}})


def _message(content, stop_reason, system):
    usage = {"input_tokens": 100, "output_tokens": 200 if "Think at length" in system else 20}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": MODEL, "content": content}
    return Raw(body={**message, "stop_reason": stop_reason, "usage": usage})
