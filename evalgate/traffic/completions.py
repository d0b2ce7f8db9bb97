"""Passes the calls of a `model` agent, which evalgate makes itself, through the recorder."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict

from evalgate.common.errors import CallError
from evalgate.providers.driver import Completion
from evalgate.providers.endpoint import join_url
from evalgate.providers.provider import Provider
from evalgate.record.reply import Json
from evalgate.traffic.responses import OWN_BILL, read_own_bill
from evalgate.traffic.sent import Sent
from evalgate.traffic.tape import Response
from evalgate.traffic.trial_recorder import TrialRecorder
from evalgate.transcripts.events import UNFINISHED
from evalgate.transcripts.usage import read_spent


async def complete_recorded(
    recorder: TrialRecorder, provider: Provider, keys: Mapping[str, str], body: dict[str, Json], timeout: float
) -> Completion:
    """Make a model call through the recorder, which may replay it. `keys` holds the credentials, by variable name."""
    platform, _, base_url = provider.driver.endpoint.partition(" ")
    url = join_url(base_url or platform, "/chat/completions" if platform == "openai" else "/v1/messages")
    sent = Sent(url, {f"key {name}": key for name, key in keys.items()}, json.dumps(body).encode(), timeout=timeout)
    sent.routing = {}  # those are keys
    if provider.endpoint != provider.driver.endpoint:  # a header can choose the model, and can be a secret
        sent.headers["digest of all"] = hashlib.sha256(provider.endpoint.encode()).hexdigest()[:16]
    call = recorder.begin(sent)
    if call.answer:
        return _completion(call.answer)
    completion = await provider.complete(body, timeout)
    recorder.end(call, _response(completion), left=True)  # a cut-off is reported as the completion's own fault
    return completion


def _response(completion: Completion) -> Response:
    """In the form of a chat completion, whatever the provider's own."""
    choice = {"message": {"content": completion.text}, "finish_reason": UNFINISHED if completion.fault else "stop"}
    bill = {"usage": completion.usage and asdict(completion.usage), OWN_BILL: asdict(completion.spent)}
    return Response(status=200, body=json.dumps({"choices": [choice], **bill}))


def _completion(response: Response) -> Completion:
    match json.loads(response.body):
        case {
            "choices": [{"message": {"content": text}}],
        } as body:
            return Completion(text=text, spent=read_own_bill(body) or read_spent(body))
    raise CallError(f"the model was not asked: {response.body}")
