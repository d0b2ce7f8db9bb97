"""Each function returns what a real framework gives back, with a scripted model. A response uses 10 + 2 tokens."""

import asyncio
import json
from dataclasses import dataclass

import agents
import pydantic_ai
import strands
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage
from pydantic_ai.models.function import FunctionModel

USAGE = {"input_tokens": 10, "output_tokens": 2}
ORDER = {"order": "A7"}
DONE = "It is done."

agents.set_tracing_disabled(True)


async def answer(prompt):
    return await globals()[prompt]()


def refund(order: str) -> str:
    """Refund an order."""
    return "refunded"


@dataclass
class Ticket:
    order: str


class AgentsModel(agents.Model):
    stream_response = None

    def __init__(self, model, tool, args):
        call = ResponseFunctionToolCall(type="function_call", call_id=tool, name=tool, arguments=json.dumps(args))
        content = [{"type": "output_text", "text": DONE, "annotations": []}]
        said = ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=content)
        self.model, self._script = model, iter([call, said])

    async def get_response(self, *args, **options):
        return agents.ModelResponse([next(self._script)], agents.Usage(requests=1, **USAGE), None)


def refunder(tool=None, **options):
    model = AgentsModel("gpt-4o-mini", "refund", ORDER)
    return agents.Agent("refunder", model=model, tools=[tool or agents.function_tool(refund)], **options)


async def agents_stop_on_first_tool():
    return await agents.Runner.run(refunder(tool_use_behavior="stop_on_first_tool"), "Go")


async def agents_handoff():
    model = AgentsModel("gpt-4o", "transfer_to_refunder", {})
    return await agents.Runner.run(agents.Agent("desk", model=model, handoffs=[refunder()]), "Go")


async def agents_as_tool():
    model, tool = AgentsModel("gpt-4o", "billing", {"input": "Go"}), refunder().as_tool("billing", "Billing.")
    return await agents.Runner.run(agents.Agent("desk", model=model, tools=[tool]), "Go")


async def agents_timeout():
    @agents.function_tool(name_override="refund", timeout=0.01)
    async def hang(order: str) -> str:
        await asyncio.Event().wait()

    return await agents.Runner.run(refunder(hang), "Go")


def pydantic_agent(model, tool, args):
    script = iter([pydantic_ai.ToolCallPart(tool.__name__, args), pydantic_ai.TextPart(DONE)])

    def respond(*_):
        return pydantic_ai.ModelResponse([next(script)], usage=pydantic_ai.RequestUsage(**USAGE))

    return pydantic_ai.Agent(FunctionModel(respond, model_name=model), tools=[tool])


async def pydantic_plain():
    return await pydantic_agent("gpt-4o", refund, ORDER).run("Go")


async def pydantic_as_tool():
    async def billing(context: pydantic_ai.RunContext) -> str:
        return (await pydantic_agent("gpt-4o-mini", refund, ORDER).run("Go", usage=context.usage)).output

    return await pydantic_agent("gpt-4o", billing, {}).run("Go")


class ChatModel(BaseChatModel):
    tool: str
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _stream(self, messages, *args, **options):
        deltas = [{"name": self.tool, "id": "c", "args": '{"order": '}, {"args": '"A7"}'}]
        chunks = [AIMessageChunk("", tool_call_chunks=[{**delta, "index": 0}]) for delta in deltas]
        if messages[-1].type == "tool":
            chunks = [AIMessageChunk(DONE[:4]), AIMessageChunk(DONE[4:])]
        for chunk in [*chunks, AIMessageChunk("", usage_metadata={**USAGE, "total_tokens": 12})]:
            yield ChatGenerationChunk(message=chunk)

    def _generate(self, messages, *args, **options):
        first, *rest = (chunk.message for chunk in self._stream(messages))
        return ChatResult(generations=[ChatGeneration(message=message_chunk_to_message(first + rest))])


GRAPH, INPUT = create_agent(ChatModel(tool="refund"), [refund]), {"messages": [("user", "Go")]}


async def langgraph_v2():
    return await GRAPH.ainvoke(INPUT, version="v2")


async def langgraph_chunks():
    return [chunk async for chunk, _ in GRAPH.astream(INPUT, stream_mode="messages")]


async def langgraph_messages():
    return list(GRAPH.stream(INPUT, stream_mode="messages"))


async def langgraph_messages_v2():
    return list(GRAPH.stream(INPUT, stream_mode="messages", version="v2"))


async def langgraph_updates():
    return list(GRAPH.stream(INPUT, stream_mode="updates"))


async def langgraph_values():
    return list(GRAPH.stream(INPUT, stream_mode="values"))


async def langchain_tool_strategy():
    return create_agent(ChatModel(tool="Ticket"), response_format=ToolStrategy(Ticket)).invoke(INPUT)


async def langchain_tool_strategy_with_a_receipt():
    strategy = ToolStrategy(Ticket, tool_message_content="Noted.")
    return create_agent(ChatModel(tool="Ticket"), response_format=strategy).invoke(INPUT)


class StrandsModel(strands.models.Model):
    update_config = structured_output = None

    def __init__(self, tool="refund", args=ORDER):
        self._tool, self._args = tool, args

    def get_config(self):
        return {"model_id": "scripted"}

    async def stream(self, messages, *args, **options):
        answered = "toolResult" in messages[-1]["content"][0]
        start = {} if answered else {"toolUse": {"toolUseId": "c", "name": self._tool}}
        delta = {"text": DONE} if answered else {"toolUse": {"input": json.dumps(self._args)}}
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockStart": {"start": start}}
        yield {"contentBlockDelta": {"delta": delta}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn" if answered else "tool_use"}}
        yield {
            "metadata": {
                "usage": {"inputTokens": 10, "outputTokens": 2, "totalTokens": 12},
                "metrics": {"latencyMs": 1},
            }
        }


async def strands_second_result():
    agent = strands.Agent(StrandsModel(), tools=[strands.tool(refund)], callback_handler=None)
    await agent.invoke_async("Go")
    return await agent.invoke_async("Again")


async def strands_as_tool():
    inner = strands.Agent(StrandsModel(), name="billing", tools=[strands.tool(refund)], callback_handler=None)
    model = StrandsModel("billing", {"input": "Go"})
    return await strands.Agent(model, tools=[inner.as_tool()], callback_handler=None).invoke_async("Go")
