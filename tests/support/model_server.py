"""A loopback server that speaks Anthropic's Messages API and OpenAI's chat completions and embeddings.

    with ModelServer(lambda request: verdict("fail" if "rude" in request.text else "pass")) as server:
        project.run(env=server.env)  # a fake key and base URL for both APIs
        assert "my criterion" in server.requests[0].text

`respond` is given each `Request`, on a thread of its own, and returns the model's text, a `Said` to set the stop
reason or the usage too, or a `Raw` HTTP response. By default every verdict is the first on its scale. Embeddings count
the letters of each text, unless `respond` returns a `Raw`. Like a provider, it compresses for a client that lets it,
and ends a stream some time after its last event. Run as a script, it prints its URL and serves until its
stdin closes: `python model_server.py [SECONDS_PER_REPLY [REPLY]]`.
"""

import json
import select
import socket
import sys
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from string import ascii_lowercase

KEY = "fake-key-0123456789"
HEADERS = {
    "content-type": "application/json",
    "request-id": "req_011CQ",
    "x-ratelimit-remaining-tokens": 149_000,
    "set-cookie": "_cfuvid=a-visitor; path=/; HttpOnly",
}
LATE = 0.02  # seconds from a stream's last event to its end, unless the client hangs up first


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """All the text that the model would read."""
        contents = [self.body.get("system", ""), *(message["content"] for message in self.body.get("messages", []))]
        parts = [part for each in contents for part in ([{"text": each}] if isinstance(each, str) else each)]
        return "\n".join(part.get("text", "") for part in parts)

    @property
    def schema(self):
        asked = self.body.get("output_config", {}).get("format") or self.body.get("response_format", {})
        return asked.get("json_schema", asked).get("schema")


@dataclass
class Said:
    text: str
    stop: str | None = None
    usage: tuple[int, int] | None = (1000, 100)


@dataclass
class Raw:
    status: int = 200  # 0 hangs up without a word
    body: object = ""  # text as it is, anything else as JSON
    headers: dict = field(default_factory=dict)
    drip: float = 0  # seconds between one byte of the body and the next


def verdict(word, explanation="Because."):
    return json.dumps({"explanation": explanation, "verdict": word})


def failure(status, message="It went wrong.", *, retry_after=0, **error):
    """An error in the form of both APIs. By default it allows a retry at once, which keeps tests quick."""
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Raw(status, {"type": "error", "error": {"type": "api_error", "message": message, **error}}, headers)


def best_verdict(request):
    scale = (request.schema or {}).get("properties", {}).get("verdict", {}).get("enum", ["pass"])
    return verdict(scale[0])


class ModelServer:
    def __init__(self, respond=best_verdict, *, delay=0):
        self.respond = respond
        self.delay = delay
        self.requests = []
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.env = {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
        }

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, request):
        self.requests.append(request)
        time.sleep(self.delay)
        reply = self.respond(request)
        if isinstance(reply, Raw):
            return reply
        path = request.path.partition("?")[0]
        if path.endswith("/embeddings"):
            return Raw(body=_embeddings(request.body["input"]))
        wrap = _chat_completion if path.endswith("/chat/completions") else _message
        return Raw(body=wrap(request.body.get("model", "model"), reply if isinstance(reply, Said) else Said(reply)))


def _message(model, said):
    usage = said.usage and dict(zip(("input_tokens", "output_tokens"), said.usage, strict=True))
    content = [{"type": "thinking", "thinking": "", "signature": "x"}, {"type": "text", "text": said.text}]
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": content}
    return {**message, "stop_reason": said.stop or "end_turn", "usage": usage}


def _chat_completion(model, said):
    usage = said.usage and dict(zip(("prompt_tokens", "completion_tokens"), said.usage, strict=True))
    choice = {"index": 0, "message": {"role": "assistant", "content": said.text}, "finish_reason": said.stop or "stop"}
    return {"id": "chatcmpl-1", "object": "chat.completion", "model": model, "choices": [choice], "usage": usage}


def _embeddings(texts):
    vectors = [[text.lower().count(letter) for letter in ascii_lowercase] for text in texts]
    return {"data": [{"index": index, "embedding": vector} for index, vector in reversed(list(enumerate(vectors)))]}


def _chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):  # the inherited one looks up the host's name, which can take seconds
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, ValueError):  # the client gave up
            super().handle()

    def do_GET(self):  # a client that asks for a WebSocket goes on without
        self.send_error(426 if "upgrade" in self.headers else 404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.server.owner.answer(Request(self.path, headers, body))
        if not raw.status:
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        sent, trailer = HEADERS | raw.headers, b""
        if "gzip" in headers.get("accept-encoding", "") and not (raw.drip or "content-encoding" in sent):
            packer, sent["content-encoding"] = zlib.compressobj(1, wbits=31), "gzip"
            data, trailer = packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH), packer.flush()
        is_stream = "event-stream" in sent["content-type"]
        framing = {"transfer-encoding": "chunked"} if is_stream else {"content-length": len(data + trailer)}
        self.send_response(raw.status)
        for name, value in (framing | sent).items():
            self.send_header(name, str(value))
        self.end_headers()
        if is_stream:
            self.wfile.write(_chunk(data))
            select.select([self.connection], [], [], LATE)
            self.wfile.write(_chunk(trailer) + b"0\r\n\r\n")
            return
        for piece in [bytes([byte]) for byte in data] if raw.drip else [data + trailer]:
            self.wfile.write(piece)
            time.sleep(raw.drip)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    respond = (lambda _: sys.argv[2]) if sys.argv[2:] else best_verdict
    with ModelServer(respond, delay=float(sys.argv[1]) if sys.argv[1:] else 0) as server:
        print(server.url, flush=True)
        sys.stdin.read()
