"""A project whose agents use a shop's tools, and the model that they talk to."""

import gzip
import json
import shutil

from support.project import REPO
from support.tool_model import Use

# Loading the list of all prices would be a third of each run.
PRICES = {model: {"input": 0.15, "output": 0.6} for model in ("gpt-4o-mini", "gemini-2.5-flash")}


def think(chat):
    """Looks an order up, and its refund too if the prompt speaks of one. Then it repeats what it was told."""
    if chat.results or not chat.tools:
        return " and ".join(chat.results) or f"You said: {chat.prompt}"
    tools = ["find_order", "find_refund"] if "refund" in chat.prompt else ["find_order"]
    return [Use(tool, {"order": chat.prompt.split()[-1]}) for tool in tools]


def order_case(number, about="order", **keys):
    expect = {"contains": f"order {number}", "tools_used": {"name": "find_order", "args": {"order": str(number)}}}
    return {"name": f"{about}_{number}", "run": {"prompt": f"{about} {number}"}, "expect": expect, **keys}


def open_shop(project, cases, agent="by_hand:on_urllib", source="", traffic="replay", **config):
    shutil.copytree(REPO / "tests/fixtures/traffic", project.path, dirs_exist_ok=True)
    agent = "agent:answer" if source and isinstance(agent, str) else agent
    return project.suite(cases, source, agent=agent, traffic=traffic, prices=PRICES, **config)


def edit(project, name, old, new):
    text = (project.path / name).read_text()
    assert old in text
    project.write(name, text.replace(old, new))


def calls_of(trial):
    return [call for turn in trial["turns"] for call in turn["reply"]["tool_calls"]]


def recording_of(result):
    return gzip.decompress((result.folder / "traffic.jsonl.gz").read_bytes()).decode()


def tapes_of(result):
    return [json.loads(line) for line in recording_of(result).splitlines()]
