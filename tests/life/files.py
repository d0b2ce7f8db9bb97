"""The files of a commit: an agent on the standard library, its prompt, the config and the cases."""

import json
import sys
from statistics import mean

from life.world import WATCHES

MODEL = "claude-haiku-4-5"
ROUTING_HEADER = "x-portkey-provider"

AGENT = """\
import os
from datetime import UTC, datetime, timedelta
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
    system += f"\\nIt is {{datetime.now(UTC) - timedelta(days={days_behind})}}." * {volatile}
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
    host, slash, base = os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://").partition("/")
    connection = HTTPConnection(host, timeout={timeout})
    try:
        connection.request("POST", slash + base + path, json.dumps(body).encode(), headers)
        response = connection.getresponse()
        data = response.read()
    finally:
        connection.close()
    if response.status != 200:
        raise OSError(f"the provider answered {{response.status}}")
    return json.loads(data)
"""

SERVER = """\
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import agent


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            reply = agent.answer(json.loads(self.rfile.read(int(self.headers["content-length"])))["prompt"])
        except OSError as error:
            return self.send_error(500, str(error))
        body = json.dumps(reply if isinstance(reply, dict) else {"output": reply}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""

TOOLS = """\
import json
import os
import random
import uuid
from http.client import HTTPConnection

SHOPS = [str(uuid.UUID(int=number, version=4)) for number in (1, 2)]  # as from a database: no file has them
OFFERED = [{{"name": name, "input_schema": {{"type": "object"}}}} for name in {names}]


def run(name, topic):
    if name != "look_up":
        return "Done."
    found = search(topic) if {service} else f"The {{topic}} is ready."
    return "null" if topic in {broken} else found + reference(topic) * {volatile}


def search(topic):
    connection = HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].replace("http://127.0.0.1", "localhost"))
    query = {{"topic": topic, "since": "2031-05-01" if topic in {misdated} else "2020-05-01"}}
    query |= {{"shop": SHOPS[topic in {misplaced}], "request_id": str(uuid.uuid4())}}
    connection.request("POST", "/search", json.dumps(query), {{"x-api-key": os.environ["SEARCH_API_KEY"]}})
    return json.load(connection.getresponse())["found"]


def reference(topic):
    ids = [f"{{uuid.uuid4()}} CMP-{{random.randrange(10**9)}}" for _ in range(2)]
    return f" Asked as {{ids[0]}}, answered as {{ids[topic in {mixed_up}]}}."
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
    ends = f"The shop closes down on {'2020' if 'typed date' in has else '2031'}-05-01."
    names = ["look_up", "voucher", "issue_refund" if "renamed tool" in has else "refund"]
    return {
        "README.md": f"A shop's agent, edition {code.readme}.\n",
        "prompts/system.txt": "\n".join([f"You help a shop's customers, in style {code.wording}.", ends, *lines]),
        "agent.py": AGENT.format(
            refactorings=code.refactorings,
            apologises=setup.apologises,
            volatile=setup.volatile,
            days_behind=int("slow clock" in has),
            reports_calls=setup.traffic == "off",
            delegated=code.harmed_by("unread route"),
            reviewed=code.harmed_by("new key"),
        ),
        "client.py": CLIENT.format(
            model=MODEL.replace("haiku", "hiaku") if "misspelt model" in has else MODEL,
            headers={ROUTING_HEADER: "small" if "routing header" in has else "large"},
            timeout=0.00001 if "timeout" in has else 60,
        ),
        "tools.py": TOOLS.format(
            names=names if setup.tools else [],
            broken=code.harmed_by("tool"),
            volatile=setup.volatile,
            service=setup.service,
            misdated=code.harmed_by("service query"),
            misplaced=code.harmed_by("service id"),
            mixed_up=code.harmed_by("mixed-up ids"),
        ),
        "server.py": SERVER,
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
    if setup.served:
        config["agent"] = {"http": "http://127.0.0.1:{port}/", "start": [sys.executable, "-S", "server.py", "{port}"]}
    config |= {"volatile": [r"CMP-\d+"] * setup.volatile, "services": ["localhost"] * setup.service}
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
