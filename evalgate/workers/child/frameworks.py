"""The run results of agent frameworks, as evalgate's reply object. They are known by their attributes alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def reply_of(result: Any) -> dict[str, Any] | None:
    if hasattr(result, "all_messages"):
        return _pydantic_ai(result)
    if hasattr(result, "to_input_list"):
        return _openai_agents(result)
    if hasattr(result, "stop_reason") and hasattr(getattr(result, "metrics", None), "traces"):
        return _strands(result)
    return None


def _delegated(tools: list[str], inner_requests: int) -> list[str]:
    """The tools that may hide calls. An inner agent that made a single request called no tool."""
    return tools if inner_requests > 1 else []


def _pydantic_ai(result: Any) -> dict[str, Any]:
    """An agent that a tool ran is missing from the messages, but shows in the usage if the tool passed that on."""
    reply = {"messages": result.all_messages()}
    total = getattr(result, "usage", None)
    if total is None:
        return reply
    total = total() if callable(total) else total
    responses = [message for message in result.new_messages() if message.kind == "response"]
    parts = [part for message in result.new_messages() for part in message.parts]
    tools = [part.tool_name for part in parts if part.part_kind == "tool-call"]
    tools = [name for name in tools if not name.startswith("final_result")]
    if not tools or total.requests <= len(responses):
        return reply
    by_model: dict[str, dict[str, int]] = {}
    rest = {name: getattr(total, name) for name in _COUNTS}
    for response in responses:
        counts = by_model.setdefault(response.model_name or "", dict.fromkeys(_COUNTS, 0))
        for name in _COUNTS:
            counts[name] += getattr(response.usage, name)
            rest[name] -= getattr(response.usage, name)
    delegated = _delegated(tools, total.requests - len(responses))
    return {**reply, "usage_by_model": {**by_model, "": rest}, "__delegated__": delegated}


def _openai_agents(result: Any) -> dict[str, Any]:
    origins = (getattr(item, "tool_origin", None) for item in result.new_items)
    delegated = [origin.agent_tool_name for origin in origins if origin and origin.type == "agent_as_tool"]
    reply = {"messages": result.to_input_list(), "__delegated__": delegated}
    ends_at_a_tool = result.new_items and result.new_items[-1].type == "tool_call_output_item"
    if ends_at_a_tool:  # as with `stop_on_first_tool`
        reply["output"] = result.final_output
    usage = result.context_wrapper.usage
    if usage.input_tokens or usage.output_tokens:
        reply["usage_by_model"] = _agents_usage(result, usage)
    return reply


def _agents_usage(result: Any, total: Any) -> dict[str, dict[str, int]]:
    """A response does not name its model, but its items name their agent."""
    agents = {id(item.raw_item): item.agent for item in result.new_items}
    by_model = {"": _agents_counts(total)}
    for response in result.raw_responses:
        agent = next((agents[id(item)] for item in response.output if id(item) in agents), None)
        name = _model_name(agent.model) if agent else ""
        for key, tokens in _agents_counts(response.usage).items():
            by_model[""][key] -= tokens
            counts = by_model.setdefault(name, {})
            counts[key] = counts.get(key, 0) + tokens
    return {name: counts for name, counts in by_model.items() if any(counts.values())}


def _agents_counts(usage: Any) -> dict[str, int]:
    cached = usage.input_tokens_details.cached_tokens or 0
    return {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "cache_read_tokens": cached}


def _model_name(model: Any) -> str:
    """Empty for an agent with no model of its own: the run's config, which the result lacks, may have named one."""
    name = model if isinstance(model, str) else getattr(model, "model", None)
    return name if isinstance(name, str) else ""


def _strands(result: Any) -> dict[str, Any]:
    """The result has the last message alone. The others are in the traces of this invocation's cycles."""
    metrics = result.metrics
    if not metrics.agent_invocations:
        return result.to_dict()  # type: ignore[no-any-return]
    invocation = metrics.agent_invocations[-1]
    cycles = metrics.traces[len(metrics.traces) - len(invocation.cycles) :]
    messages = [message for cycle in cycles for message in _traced_messages(cycle)]
    reply = {
        "messages": messages if result.message in messages else [*messages, result.message],
        "structured_response": result.structured_output,
        "stop_reason": result.stop_reason,
        "usage": invocation.usage,
    }
    if whole := getattr(result, "invocation_context", None):  # it includes the agents that ran as tools
        tools = [block["toolUse"]["name"] for each in messages for block in each["content"] if "toolUse" in block]
        reply["usage_by_model"] = {each.model_id or "": each.usage for each in whole.usage_by_model}
        reply["__delegated__"] = _delegated(tools, whole.usage.get("turns_taken", 0) - len(invocation.cycles))
    return reply


def _traced_messages(trace: Any) -> Iterator[Any]:
    if trace.message:
        yield trace.message
    for child in trace.children:
        yield from _traced_messages(child)
