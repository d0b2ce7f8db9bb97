"""Real models on this machine: `make local-judge`. The first run takes about 6 GB of disk."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pytest
import requests

FOLDER = Path(os.environ.get("EVALGATE_RIGS", Path.home() / ".cache/evalgate-rigs")) / "local-judge"
SIZE = "360M"  # too small to write the JSON unless the server holds it to the schema
MODEL = f"SmolLM2-{SIZE}-Instruct"
CASE = [{"name": "sorry", "run": {"prompt": "I am sorry."}, "expect": {"judge": "The reply apologises."}}]
PARCEL_DESK = """
def answer(prompt):
    return "Your parcel arrives tomorrow." if "4417" in prompt else "What is the number of your parcel?"
"""


@pytest.fixture(scope="module")
def llama_url():
    subprocess.run([Path(__file__).with_name("setup.sh"), FOLDER, SIZE], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096", "--parallel", "1", "--offline"]
    with subprocess.Popen([FOLDER / "llama/bin/llama-server", "--model", FOLDER / f"{SIZE}.gguf", *options]) as server:
        try:
            while not is_up(url := f"http://127.0.0.1:{port}"):
                assert server.poll() is None, "llama-server ended"
                time.sleep(0.5)
            yield url
        finally:
            server.kill()


def is_up(url):
    try:
        return requests.get(f"{url}/health", timeout=30).ok
    except requests.ConnectionError:
        return False


@pytest.fixture
def judge(llama_url):
    extra_body = {"temperature": 0, "max_completion_tokens": 150}
    return {"provider": "openai", "base_url": f"{llama_url}/v1", "extra_body": extra_body}


def test_the_openai_driver_gets_a_verdict_with_no_key(project, judge):
    result = project.suite(CASE, judge_model=MODEL, judge=judge).run()
    [ruling] = result.trials[0]["rulings"]
    # So small a model is not asked to be right.
    assert result.code == {"pass": 0, "fail": 1, "unclear": 1}[ruling["verdict"]], result.text
    assert ruling["explanation"]
    assert ruling["usage"]["output_tokens"] > 0


def test_the_model_plays_a_user(project, judge):
    user = {
        "goal": "Find out where your parcel is. Its number is 4417.",
        "opening": "Where is my parcel?",
        "max_turns": 3,
    }
    cases = [{"name": "parcel", "user": user, "expect": {"contains": "parcel"}}]
    result = project.suite(cases, PARCEL_DESK, user_model=MODEL, judge=judge).run()
    print(project.evalgate("show", "parcel", "--run", result.folder).stdout)
    [trial] = result.trials
    moves = trial["user"]["moves"]
    sent = [move["message"] for move in moves if move["message"] and not move.get("over_limit")]
    assert [turn["prompt"]["text"] for turn in trial["turns"]] == [user["opening"], *sent]
    # So small a model is not asked to keep to its goal, or to know when it is done.
    assert result.code == (1 if moves[-1].get("over_limit") else 0), result.text
    assert result.cases["parcel"]["user_spend"]["tokens"] > 0


def test_the_anthropic_driver_is_an_error_since_the_server_ignores_its_schema(project, llama_url):
    judge = {"base_url": llama_url, "extra_body": {"temperature": 0, "max_tokens": 150}}
    project.suite(CASE, judge_model=MODEL, judge=judge)
    result = project.run(env={"ANTHROPIC_API_KEY": "unused"})
    assert (result.code, result.statuses) == (3, {"sorry": "error"}), result.text
    assert result.trials[0]["rulings"][0]["usage"]["output_tokens"] > 0


def test_local_embeddings_see_a_paraphrase_and_not_a_negation(project):
    outputs = {
        "paraphrase": "France's capital is Paris.",
        "negation": "Paris is not the capital of France.",
        "unrelated": "My cat likes tuna.",
        "too_long": "Paris is the capital of France. " * 80 + "My cat likes tuna.",
    }
    expect = {"similar_to": "Paris is the capital of France."}
    cases = [{"name": name, "run": {"prompt": output}, "expect": expect} for name, output in outputs.items()]
    hub = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
    result = project.suite(cases, embeddings={}).run(env={**hub, "FASTEMBED_CACHE_PATH": str(FOLDER / "embeddings")})
    checks = {name: case["checks"][0] for name, case in result.cases.items()}
    too_long = checks.pop("too_long")
    assert (too_long["status"], "only the first 512 tokens" in too_long["message"]) == ("unknown", True)
    scores = {name: check["score"] for name, check in checks.items()}
    assert scores == pytest.approx({"paraphrase": 0.99, "negation": 0.82, "unrelated": 0}, abs=0.02)
