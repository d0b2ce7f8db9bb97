"""Whether a model call failed, whether a later one made up for it, and whether the failure may pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evalgate.common.text import quote
from evalgate.providers.endpoint import lasting_fault, may_pass
from evalgate.record.reply import Json, Message
from evalgate.traffic.activity import events_of
from evalgate.traffic.responses import Reading, texts_in
from evalgate.traffic.sent import Sent
from evalgate.traffic.tape import Response

REACTION_SECONDS = 2.0  # an agent that leaves a call later than this after another's answer has timed out
RACE_SECONDS = 0.25  # what happens within this time may be heard in either order


@dataclass(frozen=True)
class Failure:
    """Why a trial was not measured."""

    reason: str
    is_final: bool = False  # neither a later call nor a retry can make up for it
    may_pass: bool = False  # a rate limit, a 5xx or no response
    advice: str = ""  # what mends it, if that is not in how the model's requests differ


def failure_of(url: str, response: Response, reading: Reading, *, failed: bool, left: bool) -> Failure | None:
    """The connection may have `failed`, or the agent may have `left` before the response's end."""
    if error := reading.error:
        advice = lasting_fault(error.status, error.text)
        got = f"{'an error under ' if response.is_success else ''}{response.status}: {quote(error.text, 300)}"
        reason = f"a call to {url} got {got}{f'; {advice}' if advice else ''}"
        return Failure(reason, may_pass=may_pass(error.status) and not advice)
    if (failed or left) and reading.is_empty:
        return Failure(f"a call to {url} got no response{' before the agent gave up' if left else ''}", may_pass=True)
    if reading.is_cut_short and not left:
        return Failure(f"the response from {url} broke off", may_pass=True)
    return None


def to_replay(response: Response, reading: Reading) -> Response:
    """A failed call's response, without its wait. One that never came, or broke off, becomes a gateway's timeout."""
    if not reading.error:
        response = Response(status=504, body='{"error": {"message": "evalgate: the baseline got no response"}}')
    headers = {name: value for name, value in response.headers.items() if name != "retry-after"}
    return replace(response, headers=headers | {"retry-after-ms": "1"})


class Outcome(NamedTuple):
    """How a call ended."""

    sent: Sent
    turn: int
    began: float
    ended: float
    failure: Failure | None
    left: bool  # before it had the whole response


def standing_failure(failed: Sequence[Outcome], answered: Sequence[Outcome]) -> Failure | None:
    """The first failure that no answered call makes up for. One that will not pass comes before those that may."""
    standing = (each.failure for each in failed if not any(_makes_up(other, each) for other in reversed(answered)))
    return min(filter(None, standing), key=lambda failure: failure.may_pass, default=None)


def cancels(answered: Outcome, other: Outcome) -> bool:
    """Whether the agent left the other call because of this answer, as when a guardrail trips.

    On the wire a timeout looks the same, except that it follows no answer, or comes when the client's is up.
    """
    if answered.turn != other.turn or answered.left or not other.left or answered.began >= other.ended:
        return False
    if other.sent.timeout and other.ended - other.began >= other.sent.timeout - RACE_SECONDS:
        return False
    was_under_way = other.began < answered.ended or other.ended - other.began < RACE_SECONDS
    return was_under_way and -RACE_SECONDS < other.ended - answered.ended < REACTION_SECONDS


def _makes_up(answered: Outcome, failed: Outcome) -> bool:
    is_later = answered.turn == failed.turn and answered.began >= failed.began
    return cancels(answered, failed) or (is_later and _question(answered.sent) == _question(failed.sent))


def _question(sent: Sent) -> Json:
    """What a retry or a fallback repeats, to any model in any API: the instructions, and the user's last words."""
    if sent.api is None or sent.api.kind != "chat":
        return sent.api and (sent.api.kind, sent.thread)
    thread = sent.thread
    system = [sent.body.get(key) for key in sent.api.system]
    system += [item.get("content") or item for item in thread if item.get("role") in ("system", "developer")]
    events = (event for item in reversed(thread) for event in events_of(item))
    asked = next((event.text for event in events if isinstance(event, Message) and event.role == "user"), "")
    instructions = " ".join(part if isinstance(part, str) else " ".join(texts_in(part)) for part in system)
    return instructions.split(), asked.split()
