"""A pydantic-ai agent that sorts support tickets, with one tool and a structured answer."""

from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent, ToolFailed
from scripted import model

PLANS = {"acme": "enterprise", "bolt": "free"}


class Triage(BaseModel):
    team: Literal["billing", "engineering"]
    urgent: bool


agent = Agent(model, output_type=Triage, instructions="Sort the ticket. Only enterprise customers' are urgent.")


@agent.tool_plain
def find_plan(customer: str) -> str:
    """The plan that a customer is on."""
    if plan := PLANS.get(customer.lower()):
        return plan
    raise ToolFailed(f"no customer is called {customer}")


async def answer(prompt):
    """evalgate reads the answer, the tool calls and the usage from the run's result."""
    return await agent.run(prompt)
