"""LangChain's fake chat model, scripted for these cases. A real one would be `init_chat_model(...).bind_tools(...)`."""

import re

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage


def model_for(messages):
    return GenericFakeChatModel(messages=iter([next_line(messages)]))


def next_line(messages):
    last = messages[-1]
    day = re.findall(r"(?:Fri|Satur)day", " ".join(message.text for message in messages))[-1]  # from any turn
    if last.type == "human":
        guest = re.search(r"for (\w+)\.", last.text)
        name, args = ("book_table", {"guest": guest[1], "day": day}) if guest else ("free_tables", {"day": day})
        return AIMessage("", tool_calls=[{"id": f"call_{len(messages)}", "name": name, "args": args}])
    if last.name == "book_table":
        return AIMessage(f"Booked for {day}. Your reference is {last.text}.")
    return AIMessage(f"Sorry, {day} is full." if last.text == "0" else f"We have {last.text} free tables on {day}.")
