"""An observed agent's calls go as they would without evalgate, from a worker and from a command."""

import json
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.model_server import Raw, failure
from support.shop import calls_of, open_shop, order_case, tapes_of, think
from support.tool_model import ToolModel

AS_A_SCRIPT = """
        if __name__ == "__main__":
            import json, sys
            print(answer(json.load(sys.stdin)["prompt"]))
"""
BY_HAND = "\n        from by_hand import on_urllib as answer"


@pytest.fixture(params=["python", "command"])
def observe(request, project):
    agent = "agent:answer" if request.param == "python" else {"command": [sys.executable, "agent.py"]}

    def run(source, cases, env):
        open_shop(project, cases, agent, source + AS_A_SCRIPT, traffic="observe", timeout=60)
        return project.run(env=env)

    return run


def test_a_stream_reaches_the_agent_as_it_arrives(observe):
    """The server sends its second event only once the agent says that it has the first."""
    heard = threading.Semaphore(0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.send({"delta": {"content": "first"}})
            self.send(
                {"delta": {"content": "waited" if heard.acquire(timeout=20) else "held"}, "finish_reason": "stop"}
            )

        def send(self, choice):
            self.wfile.write(
                f"data: {json.dumps({'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n".encode()
            )

        def do_GET(self):
            heard.release()
            self.send_response(204)
            self.end_headers()

    source = """
        import httpx2, os, urllib.request
        URL, BODY = os.environ["OPENAI_BASE_URL"] + "/chat/completions", b'{"messages": [], "tools": [{"name": "a"}]}'
        def read(lines):
            next(lines)
            urllib.request.urlopen(URL)
            return str(list(lines))
        def answer(prompt):
            with httpx2.stream("POST", URL, content=BODY) as response:
                return read(response.iter_lines()) + read(urllib.request.urlopen(URL, BODY))"""
    case = {"name": "streams", "run": {"prompt": "hi"}, "expect": {"not_contains": "held", "no_tools": True}}
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        result = observe(source, [case], {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}"})
        server.shutdown()
    assert result.code == 0, result.text


def test_the_providers_errors_and_the_agents_timeouts_reach_the_agent(observe, model):
    answers = {"limited": failure(429, "Slow down.", retry_after=7), "gone": Raw(0), "slow": Raw(body="x" * 50, drip=1)}
    model.think = lambda chat: answers[chat.prompt]
    source = """
        import by_hand, httpx2
        def answer(prompt):
            request = by_hand.chat_request([{"role": "user", "content": prompt}])
            try: response = httpx2.post(**request, timeout=0.5 if prompt == "slow" else 30)
            except httpx2.TransportError as error: return type(error).__name__
            return f"{response.status_code} {response.headers['retry-after']} {response.json()['error']['message']}\""""
    expected = {"limited": "429 7 Slow down.", "gone": "RemoteProtocolError", "slow": "ReadTimeout"}
    cases = [{"name": name, "run": {"prompt": name}, "expect": {"equals": said}} for name, said in expected.items()]
    result = observe(source, cases, model.env)
    assert {trial["case"]: trial["turns"][0]["reply"]["output"] for trial in result.trials} == expected
    assert (result.code, [trial["provider_failed"] for trial in result.trials]) == (3, [True] * 3), result.text


def test_calls_go_through_the_proxy_that_the_environment_names(observe, model):
    result = observe(
        BY_HAND, [order_case(1)], {**model.env, "OPENAI_BASE_URL": "http://127.0.0.2:9/v1", "http_proxy": model.url}
    )
    assert result.code == 0, result.text
    assert {request.path for request in model.requests} == {"http://127.0.0.2:9/v1/chat/completions"}
    assert tapes_of(result)[0]["exchanges"][0]["request"]["url"] == "http://127.0.0.2:9/v1/chat/completions"


def test_a_private_certificate_is_trusted_only_if_the_environment_says_so(observe, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=model"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    model = ToolModel(think)
    model._http.socket = context.wrap_socket(model._http.socket, server_side=True)
    env = {name: value.replace("http:", "https:") for name, value in model.env.items()}
    with model:
        assert observe(BY_HAND, [order_case(1)], env).code == 3
        trusting = observe(BY_HAND, [order_case(1)], {**env, "SSL_CERT_FILE": str(certificate)})
    assert [call["name"] for call in calls_of(trusting.trials[0])] == ["find_order"]


def test_a_command_keeps_the_address_that_its_dotenv_file_gives(project, model):
    source = f"""
        import os
        os.environ.setdefault("GOOGLE_GEMINI_BASE_URL", "{model.url}")
        from by_hand import gemini as answer"""
    agent = {"command": [sys.executable, "agent.py"]}
    open_shop(project, [order_case(1, expect={"contains": "shipped"})], agent, source + AS_A_SCRIPT, traffic="observe")
    project.write(".env", f"GOOGLE_GEMINI_BASE_URL={model.url}\n")
    # The proxy keeps a call that went to the provider's usual address on this machine.
    env = {"GEMINI_API_KEY": model.env["GEMINI_API_KEY"], "https_proxy": "http://127.0.0.1:9"}
    assert project.run(env=env).code == 0
