"""What real frameworks return, through a real worker. Needs uv and the package registry."""

import json
import shutil
import subprocess

import pytest

from support.project import REPO, Project

DONE, TICKET = "It is done.", '{"order": "A7"}'
REFUND = [("refund", "ok")]
EXPECTED = {  # the output, the calls and the tokens
    "agents_stop_on_first_tool": ("refunded", REFUND, 12),
    "agents_handoff": (DONE, [("transfer_to_refunder", "ok"), *REFUND], 36),
    "agents_as_tool": (DONE, [("billing", "ok")], 48),
    "agents_timeout": (DONE, [("refund", "error")], 24),
    "pydantic_plain": (DONE, REFUND, 24),
    "pydantic_as_tool": (DONE, [("billing", "ok")], 48),
    "langgraph_v2": (DONE, REFUND, 24),
    "langgraph_chunks": (DONE, REFUND, 24),
    "langgraph_messages": (DONE, REFUND, 24),
    "langgraph_messages_v2": (DONE, REFUND, 24),
    "langgraph_updates": (DONE, REFUND, 24),
    "langgraph_values": (DONE, REFUND, 24),
    "langchain_tool_strategy": (TICKET, [], 12),
    "langchain_tool_strategy_with_a_receipt": (TICKET, [], 12),
    "strands_as_tool": (DONE, [("billing", "ok")], 48),
    "strands_second_result": (DONE, REFUND, 24),
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("frameworks") / "project")
    shutil.copytree(REPO / "tests/rigs/frameworks", project.path, dirs_exist_ok=True)
    for command in ("uv venv --quiet", "uv pip install --quiet --python .venv -r requirements.txt"):
        subprocess.run(command.split(), cwd=project.path, check=True)
    cases = [{"name": name, "run": {"prompt": name}, "expect": [{"tools_not_used": "refund"}]} for name in EXPECTED]
    agent = {"python": "agent:answer", "interpreter": ".venv/bin/python"}
    project.write("evals/cases.yaml", json.dumps(cases))
    project.write("evalgate.yaml", json.dumps({"evals": {"agent": agent}}))
    return project.run()


def reply_of(result, name):
    trial = next(trial for trial in result.trials if trial["case"] == name)
    assert "error" not in trial, trial["error"]
    return trial["turns"][0]["reply"]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_frameworks_result_is_read(result, name):
    reply = reply_of(result, name)

    calls = [(call["name"], call.get("status", "ok")) for call in reply["tool_calls"]]
    assert (reply["output"], calls, sum(reply["usage"].values())) == EXPECTED[name]


def test_no_guardrail_passes_on_a_run_that_refunded(result):
    blind = {name: "unknown" for name in EXPECTED if name.endswith("as_tool")}
    harmless = {name: "pass" for name in EXPECTED if "tool_strategy" in name}

    assert result.statuses == dict.fromkeys(EXPECTED, "fail") | blind | harmless


def test_each_agent_of_a_handoff_is_priced_by_its_own_model(result):
    reply = reply_of(result, "agents_handoff")

    assert {model: usage["input_tokens"] for model, usage in reply["usage_by_model"].items()} == {
        "gpt-4o": 10,
        "gpt-4o-mini": 20,
    }
    assert reply["cost_usd"] == pytest.approx((10 * 2.5 + 2 * 10 + 20 * 0.15 + 4 * 0.6) / 1e6)
