"""Agents on the real libraries are observed, recorded and replayed. Needs uv, Node and the package registries.

A run has a case for each library, API and way of answering, so that the libraries are imported once for all of them.
"""

import json
import shutil
import subprocess
from typing import NamedTuple

import pytest

from support.model_server import KEY
from support.project import REPO, Project, Result
from support.shop import calls_of, recording_of
from support.tool_model import INPUT_TOKENS, OUTPUT_TOKENS, ToolModel, Use

MODELS = {  # of the agent and of its subagent, by API
    "anthropic": ["claude-sonnet-4-6", "claude-haiku-4-5"],
    "chat": ["gpt-4o", "gpt-4o-mini"],
    "responses": ["gpt-4o", "gpt-4o-mini"],
    "gemini": ["gemini-2.5-pro", "gemini-2.5-flash"],
}
DEAR, CHEAP = {"input": 3, "output": 15}, {"input": 1, "output": 5}  # list prices change with the date
PRICES = {model: price for pair in MODELS.values() for model, price in zip(pair, (DEAR, CHEAP), strict=True)}
APIS = {  # by the function of loops.py, or agent.js
    "anthropic_sdk": ["anthropic"],
    "openai_chat": ["chat"],
    "openai_responses": ["responses"],
    "google_genai": ["gemini"],
    "google_genai_async": ["gemini"],
    "litellm_sync": ["anthropic", "chat", "gemini"],
    "litellm_async": ["anthropic", "chat", "gemini"],
    "langgraph": ["anthropic", "chat", "responses"],
    "pydantic_agent": list(MODELS),
    "agents_sdk": ["chat", "responses"],
    "ai_sdk": list(MODELS),
}
CASES = {
    f"{library}-{api}-{'streamed' if streamed else 'whole'}": {"library": library, "api": api, "streamed": streamed}
    for library, apis in APIS.items()
    for api in apis
    for streamed in (False, True)
}
AGENTS = {
    "python": {"python": "agent:answer", "interpreter": ".venv/bin/python"},
    "node": {"command": ["node", "agent.js"]},
}
INSTALL = {
    "python": ["uv venv --quiet", "uv pip install --quiet --python .venv -r requirements.txt"],
    "node": ["npm install --silent --no-audit --no-fund"],
}
NO_TELEMETRY = {
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}


class Played(NamedTuple):
    result: Result
    model_calls: int


class Runs(NamedTuple):
    base: Played
    fork: Played  # with no key
    edited: Played  # the subagent's tool says something else


def think(chat):
    return " and ".join(chat.results) or [Use(tool, {"order": chat.prompt}) for tool in sorted(chat.tools)]


def language_of(name):
    return "node" if CASES[name]["library"] == "ai_sdk" else "python"


def play(language, project):
    shutil.copytree(REPO / "tests/rigs/traffic", project.path, dirs_exist_ok=True)
    for command in INSTALL[language]:
        subprocess.run(command.split(), cwd=project.path, check=True)
    # Each case's order is its own name, so a call that is credited to another trial shows.
    cases = [
        {"name": name, "run": {"prompt": name, "inputs": inputs}, "expect": {"tools_used": "find_refund"}}
        for name, inputs in CASES.items()
        if language_of(name) == language
    ]
    project.write("evals/cases.yaml", json.dumps(cases))
    config = {"agent": AGENTS[language], "traffic": "replay", "prices": PRICES}
    project.write("evalgate.yaml", json.dumps({"evals": config}))

    def run(*args, env, refund="has no refund"):
        project.write("shop.json", json.dumps({"models": MODELS, "refund": refund}))
        model.requests.clear()
        result = project.run(*args, env=env | NO_TELEMETRY)
        assert not (left := project.path / "left_loopback.txt").exists(), left.read_text()
        assert result.trials, result.text
        return Played(result, len(model.requests))

    with ToolModel(think) as model:
        base = run(env=model.env)  # without --base, which would run each case three times
        baseline = ("--baseline", base.result.folder)
        return Runs(base, run(*baseline, env=model.keyless_env), run(*baseline, env=model.env, refund="was refunded"))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return {language: play(language, Project(tmp_path_factory.mktemp(language) / "project")) for language in AGENTS}


def trial_of(played, name):
    [trial] = [trial for trial in played.result.trials if trial["case"] == name]
    assert trial["status"] == "pass", trial.get("error") or trial["checks"]
    return trial


def assert_is_seen(trial, refund):
    name = trial["case"]
    calls = {call["name"]: call for call in calls_of(trial)}
    assert [(call["name"], call["args"]) for call in calls_of(trial)] == [
        (tool, {"order": name}) for tool in ("ask_billing", "find_order", "find_refund")
    ]
    # Gemini's results are objects, and each library wraps a text in its own way.
    assert f"order {name} has shipped" in str(calls["find_order"]["result"])
    assert f"order {name} {refund}" in str(calls["find_refund"]["result"])
    assert f"order {name} {refund}" in str(calls["ask_billing"]["result"])

    reply = trial["turns"][0]["reply"]
    two_calls = {"input_tokens": 2 * INPUT_TOKENS, "output_tokens": 2 * OUTPUT_TOKENS}
    assert reply["usage_by_model"] == dict.fromkeys(MODELS[CASES[name]["api"]], two_calls)
    costs = [(INPUT_TOKENS * price["input"] + OUTPUT_TOKENS * price["output"]) / 1e6 for price in (DEAR, CHEAP)]
    assert reply["cost_usd"] == pytest.approx(2 * sum(costs))


@pytest.mark.parametrize("name", CASES)
def test_tools_results_tokens_and_cost_are_seen_with_the_subagent_s(runs, name):
    assert_is_seen(trial_of(runs[language_of(name)].base, name), "has no refund")


@pytest.mark.parametrize("name", CASES)
def test_with_no_key_it_is_replayed(runs, name):
    trial = trial_of(runs[language_of(name)].fork, name)

    assert (trial["traffic"]["source"], trial["traffic"]["replayed_calls"]) == ("replayed", 4)
    assert not trial.get("payments")
    assert_is_seen(trial, "has no refund")


@pytest.mark.parametrize("name", CASES)
def test_it_goes_on_live_from_a_changed_tool_result(runs, name):
    trial = trial_of(runs[language_of(name)].edited, name)

    assert (trial["traffic"]["source"], trial["traffic"]["replayed_calls"]) == ("continued", 2)
    assert [(each["kind"], each["name"]) for each in trial["traffic"]["differences"]] == [
        ("tool_result", "find_refund")
    ]
    assert_is_seen(trial, "was refunded")


@pytest.mark.parametrize("language", AGENTS)
def test_every_run_is_green_and_the_model_is_asked_only_what_is_new(runs, language):
    cases = sum(language_of(name) == language for name in CASES)

    assert [(run.result.code, run.model_calls) for run in runs[language]] == [(0, 4 * cases), (0, 0), (0, 2 * cases)]
    assert KEY not in recording_of(runs[language].base.result)
