"""Why a model stopped, under the names that providers and frameworks give it."""

from collections.abc import Iterator

from evalgate.transcripts.events import CutOff
from evalgate.transcripts.values import Item, tag

UNFINISHED = "unfinished"  # the reason that is given to a stream which has none
UNFINISHED_STREAM = "its stream ended before the last event"

FINISH_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")

_KEYS = (*FINISH_KEYS, "status", "state")  # outside a model's response, these two could be about anything
_REASONS = {
    "the model reached a limit on tokens": "length max_tokens max_output_tokens model_length "
    "model_context_window_exceeded limit_output_tokens limit_total_tokens continuation",
    "the provider's filter stopped the model": "content_filter content_filtered refusal safety recitation language "
    "blocklist prohibited_content spii image_safety image_prohibited_content image_recitation model_armor",
    "the model broke down": "error malformed_function_call malformed_response malformed_model_output "
    "malformed_tool_use unexpected_tool_call too_many_tool_calls missing_thought_signature",
    "the model was stopped midway": "incomplete interrupted cancelled abort aborted pause_turn limit_turns "
    "limit_structured_output_attempts",
}
_CAUSES = {reason: cause for cause, reasons in _REASONS.items() for reason in reasons.split()}


def read_ending(item: Item, keys: tuple[str, ...] = _KEYS) -> Iterator[CutOff]:
    """Yield a `CutOff` if the response says that it is not whole."""
    for key in keys:
        reason = tag(item, key)
        if reason == UNFINISHED:
            yield CutOff(UNFINISHED_STREAM)
        elif cause := _CAUSES.get(reason.lower().replace("-", "_")):
            yield CutOff(f"{cause} (`{key}` is `{reason}`)")
