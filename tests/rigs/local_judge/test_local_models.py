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


def test_the_openai_driver_gets_a_verdict_with_no_key(project, llama_url):
    judge = {
        "provider": "openai",
        "base_url": f"{llama_url}/v1",
        "extra_body": {"temperature": 0, "max_completion_tokens": 150},
    }
    result = project.suite(CASE, judge_model=MODEL, judge=judge).run()
    [ruling] = result.trials[0]["rulings"]
    # So small a model is not asked to be right.
    assert result.code == {"pass": 0, "fail": 1, "unclear": 1}[ruling["verdict"]], result.text
    assert ruling["explanation"]
    assert ruling["usage"]["output_tokens"] > 0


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
    }
    expect = {"similar_to": "Paris is the capital of France."}
    cases = [{"name": name, "run": {"prompt": output}, "expect": expect} for name, output in outputs.items()]
    hub = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
    result = project.suite(cases, embeddings={}).run(env={**hub, "FASTEMBED_CACHE_PATH": str(FOLDER / "embeddings")})
    scores = {name: case["checks"][0]["score"] for name, case in result.cases.items()}
    assert scores == pytest.approx({"paraphrase": 0.99, "negation": 0.82, "unrelated": 0}, abs=0.02)
