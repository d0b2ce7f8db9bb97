"""pydantic-ai's function model, scripted for these cases. A real one would be `"anthropic:claude-sonnet-5-5"`."""

from pydantic_ai import ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel


def next_step(messages, info):
    customer, _, ticket = messages[0].parts[-1].content.partition(":")
    if len(messages) == 1:
        return ModelResponse([ToolCallPart("find_plan", {"customer": customer})])
    plan = messages[-1].parts[0].content
    triage = {"team": "billing" if "invoice" in ticket else "engineering", "urgent": plan == "enterprise"}
    return ModelResponse([ToolCallPart(info.output_tools[0].name, triage)])


model = FunctionModel(next_step)
