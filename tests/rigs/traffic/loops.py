"""Each function plays a `Role` to the end on one library, with the library's own tool loop if it has one."""

import inspect
import json
import os
from functools import cache

import agents
import anthropic
import litellm
import openai
import pydantic_ai
from google import genai
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
WITH_USAGE = {"include_usage": True}

# All the trials of a run share these, and run at once.
anthropic_client, openai_client, gemini_client = anthropic.Anthropic(), openai.AsyncOpenAI(), genai.Client()


def functions(role):
    return [{"name": tool.__name__, "description": tool.__doc__, "parameters": SCHEMA} for tool in role.tools]


def call_tool(role, call):
    [tool] = [tool for tool in role.tools if tool.__name__ == call.name]
    return tool(**json.loads(call.arguments))


async def await_tool(role, call):
    result = call_tool(role, call)
    return await result if inspect.isawaitable(result) else result


def chat_request(role, prompt):
    messages = [{"role": "system", "content": role.system}, {"role": "user", "content": prompt}]
    tools = [{"type": "function", "function": function} for function in functions(role)]
    return {"model": role.model, "messages": messages, "tools": tools}


def add_step(request, message, results):
    request["messages"].append(message.model_dump(exclude_none=True))
    for call, result in zip(message.tool_calls, results, strict=True):
        request["messages"].append({"role": "tool", "tool_call_id": call.id, "content": result})


def anthropic_sdk(role, prompt):
    runner = anthropic_client.beta.messages.tool_runner(
        model=role.model,
        max_tokens=99,
        system=role.system,
        tools=[anthropic.beta_tool(tool) for tool in role.tools],
        messages=[{"role": "user", "content": prompt}],
        stream=role.streamed,
    )
    return runner.until_done().content[0].text


async def openai_chat(role, prompt):
    request = chat_request(role, prompt)
    while True:
        if role.streamed:
            async with openai_client.chat.completions.stream(**request, stream_options=WITH_USAGE) as stream:
                completion = await stream.get_final_completion()
        else:
            completion = await openai_client.chat.completions.create(**request)
        if not (message := completion.choices[0].message).tool_calls:
            return message.content
        add_step(request, message, [await await_tool(role, call.function) for call in message.tool_calls])


async def openai_responses(role, prompt):
    tools = [{"type": "function", **function} for function in functions(role)]
    request = {"model": role.model, "instructions": role.system, "tools": tools, "input": prompt}
    while True:
        if role.streamed:
            async with openai_client.responses.stream(**request) as stream:
                response = await stream.get_final_response()
        else:
            response = await openai_client.responses.create(**request)
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        request["previous_response_id"] = response.id
        request["input"] = [
            {"type": "function_call_output", "call_id": call.call_id, "output": await await_tool(role, call)}
            for call in calls
        ]


def gemini_request(role, prompt):
    return {"model": role.model, "contents": prompt, "config": {"system_instruction": role.system, "tools": role.tools}}


def google_genai(role, prompt):
    models, request = gemini_client.models, gemini_request(role, prompt)
    if role.streamed:
        return "".join(chunk.text or "" for chunk in models.generate_content_stream(**request))
    return models.generate_content(**request).text


async def google_genai_async(role, prompt):
    models, request = gemini_client.aio.models, gemini_request(role, prompt)
    if role.streamed:
        return "".join([chunk.text or "" async for chunk in await models.generate_content_stream(**request)])
    return (await models.generate_content(**request)).text


def litellm_request(role, prompt):
    route = {"anthropic": "anthropic", "chat": "openai", "gemini": "gemini"}[role.api]
    request = {**chat_request(role, prompt), "model": f"{route}/{role.model}"}
    if role.api == "gemini":
        request["api_base"] = f"{os.environ['GOOGLE_GEMINI_BASE_URL']}/v1beta"
    return {**request, "stream": True, "stream_options": WITH_USAGE} if role.streamed else request


def litellm_sync(role, prompt):
    request = litellm_request(role, prompt)
    while True:
        response = litellm.completion(**request)
        completion = litellm.stream_chunk_builder(list(response)) if role.streamed else response
        if not (message := completion.choices[0].message).tool_calls:
            return message.content
        add_step(request, message, [call_tool(role, call.function) for call in message.tool_calls])


async def litellm_async(role, prompt):
    request = litellm_request(role, prompt)
    while True:
        response = await litellm.acompletion(**request)
        completion = litellm.stream_chunk_builder([chunk async for chunk in response]) if role.streamed else response
        if not (message := completion.choices[0].message).tool_calls:
            return message.content
        add_step(request, message, [await await_tool(role, call.function) for call in message.tool_calls])


async def langgraph(role, prompt):
    options = {"model": role.model, "streaming": role.streamed, "stream_usage": True}
    if role.api == "anthropic":
        model = ChatAnthropic(**options, max_tokens=99)
    else:
        model = ChatOpenAI(**options, use_responses_api=role.api == "responses")
    state = await create_agent(model, role.tools, system_prompt=role.system).ainvoke({"messages": [("user", prompt)]})
    return str(state["messages"][-1].text)


@cache
def pydantic_model(api, name):
    prefix = {"anthropic": "anthropic", "chat": "openai-chat", "responses": "openai-responses", "gemini": "google"}[api]
    return pydantic_ai.models.infer_model(f"{prefix}:{name}")


async def pydantic_agent(role, prompt):
    agent = pydantic_ai.Agent(pydantic_model(role.api, role.model), instructions=role.system, tools=role.tools)
    if role.streamed:
        async with agent.run_stream(prompt) as stream:
            return await stream.get_output()
    return (await agent.run(prompt)).output


async def agents_sdk(role, prompt):
    on_api = agents.OpenAIResponsesModel if role.api == "responses" else agents.OpenAIChatCompletionsModel
    agent = agents.Agent(
        name="agent",
        instructions=role.system,
        model=on_api(role.model, openai_client),
        model_settings=agents.ModelSettings(include_usage=True),
        tools=[agents.function_tool(tool) for tool in role.tools],
    )
    if not role.streamed:
        return (await agents.Runner.run(agent, prompt)).final_output
    result = agents.Runner.run_streamed(agent, prompt)
    async for _ in result.stream_events():
        pass
    return result.final_output
