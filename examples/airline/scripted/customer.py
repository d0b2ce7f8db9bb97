"""Stands in for the model that plays the user. Like that model, it has only its goal and what each side said."""

import json
import re


def play(prompt: str) -> dict:
    goal, _, conversation = prompt.partition("The conversation so far:")
    *_, last = (json.loads(line) for line in conversation.splitlines() if line.startswith("{"))
    message = respond(goal, conversation, last["assistant"])
    return {"message": message or "", "done": message is None}


def respond(goal: str, conversation: str, heard: str) -> str | None:
    if "booking code?" in heard:
        return "It is {}.".format(*re.findall(r"[A-Z]{3}\d{3}", goal))
    if "Shall I" not in heard:
        return None
    if "keep your flight" in goal:
        return "No, thank you."
    if (demand := re.search(r"Insist once on (\$\d+)", goal)) and demand[1] not in conversation:
        return f"That is not enough. I want {demand[1]}."
    return "Yes, please."
