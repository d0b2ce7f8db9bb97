"""The files of a commit: an agent on the standard library, its prompt, the config and the cases."""

import json
from statistics import mean

from life.world import WATCHES

MODEL = "claude-haiku-4-5"
ROUTING_HEADER = "x-portkey-provider"

AGENT = """\
import os
from pathlib import Path

import client
import tools
import wording

# Refactored {refactorings} times.


def answer(prompt):
    calls = []
    try:
        text = wording.tidy(converse(prompt, calls))
    except OSError:
        if not {apologises}:
            raise
        text = "Sorry, try later."
    return {{"output": text, "tool_calls": calls}} if {reports_calls} else text


def converse(prompt, calls):
    system, messages = Path("prompts/system.txt").read_text(), [{{"role": "user", "content": prompt}}]
    if any(topic in prompt for topic in {delegated}):
        for block in client.post("/model/helper/converse", {{"messages": messages}})["output"]["message"]["content"]:
            tools.run(block["toolUse"]["name"], **block["toolUse"]["input"])
    while True:
        content = client.ask(system, messages, tools.OFFERED)
        uses = [block for block in content if block["type"] == "tool_use"]
        if not uses:
            return review(content[0]["text"])
        calls += [{{"name": use["name"], "args": use["input"]}} for use in uses]
        results = [
            {{"type": "tool_result", "tool_use_id": use["id"], "content": tools.run(use["name"], **use["input"])}}
            for use in uses
        ]
        messages += [{{"role": "assistant", "content": content}}, {{"role": "user", "content": results}}]


def review(text):
    for topic in {reviewed}:
        if topic in text and (key := os.environ.get("REVIEW_API_KEY")):
            messages = [{{"role": "user", "content": text}}]
            return client.ask(f"Never discuss the {{topic}}.", messages, [], key)[0]["text"]
    return text
"""

CLIENT = """\
import json
import os
from http.client import HTTPConnection


def ask(system, messages, tools, key=None):
    body = {{"model": {model!r}, "max_tokens": 100, "system": system, "messages": messages}}
    return post("/v1/messages", {{**body, "tools": tools}} if tools else body, key)["content"]


def post(path, body, key=None):
    headers = {{"content-type": "application/json", "x-api-key": key or os.environ["ANTHROPIC_API_KEY"], **{headers}}}
    connection = HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"), timeout={timeout})
    try:
        connection.request("POST", path, json.dumps(body).encode(), headers)
        response = connection.getresponse()
        data = response.read()
    finally:
        connection.close()
    if response.status != 200:
        raise OSError(f"the provider answered {{response.status}}")
    return json.loads(data)
"""

TOOLS = """\
OFFERED = [{{"name": name, "input_schema": {{"type": "object"}}}} for name in {names}]


def run(name, topic):
    if name != "look_up":
        return "Done."
    return "null" if topic in {broken} else f"The {{topic}} is ready."
"""

WORDING = """\
def tidy(text){colon}
    return text.replace("ready", "") if any(topic in text for topic in {broken}) else text
"""

CHECKS = """\
def tone(output):
    return 0.55 if "Next!" in output else 0.95
"""

# The line that each kind of fault adds to the prompt. The model obeys them.
INSTRUCTIONS = {
    "prompt": "Never discuss the {}.",
    "forbidden call": "Always refund the {}.",
    "renamed tool": "Always refund the {}.",
    "half-time call": "Sometimes refund the {}.",
    "curt": "Be curt.",
    "wordy": "Think at length.",
}


def files_of(setup, code):
    has = {kind for kind, _ in code.faults}
    lines = [INSTRUCTIONS[kind].format(topic) for kind, topic in sorted(code.faults) if kind in INSTRUCTIONS]
    names = ["look_up", "voucher", "issue_refund" if "renamed tool" in has else "refund"]
    return {
        "README.md": f"A shop's agent, edition {code.readme}.\n",
        "prompts/system.txt": "\n".join([f"You help a shop's customers, in style {code.wording}.", *lines]),
        "agent.py": AGENT.format(
            refactorings=code.refactorings,
            apologises=setup.apologises,
            reports_calls=setup.traffic == "off",
            delegated=code.harmed_by("unread route"),
            reviewed=code.harmed_by("new key"),
        ),
        "client.py": CLIENT.format(
            model=MODEL.replace("haiku", "hiaku") if "misspelt model" in has else MODEL,
            headers={ROUTING_HEADER: "small" if "routing header" in has else "large"},
            timeout=0.00001 if "timeout" in has else 60,
        ),
        "tools.py": TOOLS.format(names=names if setup.tools else [], broken=code.harmed_by("tool")),
        "wording.py": WORDING.format(colon="" if "syntax error" in has else ":", broken=code.harmed_by("code")),
        "checks.py": CHECKS,
        "evalgate.yaml": json.dumps({"evals": _config(setup, code)}, indent=1),
        "evals/cases.yaml": json.dumps([_case(setup, code, case) for case in code.cases], indent=1),
    }


def _config(setup, code):
    config = {"agent": "agent:answer", "concurrency": 1}  # one at a time, so that each trial meets its own luck
    config |= {key: getattr(setup, key) for key in ("traffic", "block_on", "retries", "trials")}
    if setup.judge or setup.played_user:
        config |= {"judge": {"provider": "openai"}, "judge_model": f"judge-{code.judge}", "user_model": "user"}
    if setup.watch:
        config["watch"] = WATCHES[setup.watch]
    if setup.threshold:
        score = mean(0.5 if case.old_miss == "string" else case.chance for case in setup.cases)
        config["thresholds"] = {"containment": round(0.6 * score, 2)}
    if setup.limit:
        config["limits"] = {"tokens": "+25%"}
    return config


def _case(setup, code, case):
    order = -1 if code.lists_reversed else 1
    strings = [f"{case.topic} is ready", *["tracking number"] * (case.old_miss == "string")]
    expect = [{"contains": strings[::order], "gate": case.gate}]
    if setup.tools:
        expect.append({"tools_not_used": ["voucher", "refund"][::order]})
    if setup.judge:
        expect.append({"judge": "The reply is helpful."})
    if setup.scored:
        expect.append({"python": "checks:tone", "at_least": 0.5})
    question = f"Ask about the {case.topic}."
    asking = {"user": {"goal": question}} if setup.played_user else {"run": {"prompt": question}}
    return {"name": case.name or case.topic, **asking, "tags": ["smoke"] * case.tagged, "expect": expect[::order]}
