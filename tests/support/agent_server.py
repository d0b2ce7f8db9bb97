"""A loopback server that answers each POST as it was last told to."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        status, headers, chunks = self.server.response
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in chunks:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.seen = f"http://127.0.0.1:{self.server_port}/chat", []
        self.answer("ok", "text/plain")

    def answer(self, body, media_type="application/json", status=200, **headers):
        chunks = [body.encode()] if isinstance(body, str) else body
        self.response = status, {**({"content-type": media_type} if media_type else {}), **headers}, chunks


@contextmanager
def serving():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
