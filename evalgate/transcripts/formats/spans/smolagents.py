"""The spans of smolagents, whose model only thinks and writes code. Its answer is what `final_answer` returns."""

from collections.abc import Iterator
from dataclasses import replace

from evalgate.common.text import as_text
from evalgate.record.reply import Json
from evalgate.transcripts.formats.spans.exports import Span
from evalgate.transcripts.values import Item, first, mappings, parsed, tag

_ANSWER = "final_answer"


def wrote(span: Span) -> bool:
    is_its_tool = '"sanitize_inputs_outputs"' in tag(span.attributes, "tool.call.arguments")
    return is_its_tool or "smolagents.max_steps" in span.attributes


def rewritten(spans: list[Span]) -> Iterator[Span]:
    """As any other framework's spans, with the task and the answer under `said`. Parents come first."""
    in_a_run: set[str] = set()
    for span in spans:
        about = span.attributes
        if span.parent in in_a_run or "smolagents.max_steps" in about:
            in_a_run |= {span.id} - {""}
            about = _rewritten(span, is_managed=span.parent in in_a_run)
        elif wrote(span) or about.get("operation.name") == "chat":
            about = _rewritten(span, is_managed=False)
        yield replace(span, attributes=about)


def _rewritten(span: Span, *, is_managed: bool) -> Item:
    about = span.attributes
    match about.get("operation.name"):
        case "invoke_agent" if is_managed:  # its manager calls it as a tool
            name, args = span.name.removesuffix(".run"), {"task": _input(about).get("task")}
            return {**about, "operation.name": "execute_tool", "tool.name": name, "tool.call.arguments": args}
        case "invoke_agent":
            return _said("user", _input(about).get("task"))
        case "execute_tool" if about.get("tool.name") == _ANSWER:
            return _said("assistant", about.get("tool.call.result"))
        case "execute_tool":
            return {**about, "tool.call.arguments": _arguments(about)}
        case "chat":
            return {**about, "input.messages": [], "output.messages": [{"role": "assistant", "parts": _calls(about)}]}
    return about


def _said(role: str, text: Json) -> Item:
    return {} if text is None else {"said": {"role": role, "parts": [{"type": "text", "content": as_text(text)}]}}


def _mapping(text: Json) -> Item:
    return data if isinstance(data := parsed(text), dict) else {}


def _input(about: Item) -> Item:
    return _mapping(about.get("tool.call.arguments"))


def _arguments(about: Item) -> Json:
    """A tool's span has the arguments of its `__call__`. Those given by position are in the order of its inputs."""
    match _input(about):
        case {"args": list(by_position), "kwargs": dict(by_name)}:
            names = list(_mapping(about.get("tool.parameters")))
            match by_position:
                case [dict(whole)] if not by_name and whole.keys() <= set(names):  # it takes this for the keywords
                    return whole
            return (
                {**dict(zip(names, by_position, strict=False)), **by_name} if len(by_position) <= len(names) else None
            )
    return about.get("tool.call.arguments")


def _calls(about: Item) -> list[Item]:
    """From the raw response, since the span's own message leaves out arguments that are not text."""
    return [
        {"type": "tool_call", "id": call.get("id"), "name": name, "arguments": first(call, "function.arguments")}
        for call in mappings(_mapping(about.get("output.value")), "tool_calls")
        if (name := first(call, "function.name")) != _ANSWER
    ]
