"""A loopback server that does no more than the simulation needs. The tests' usual one would be a third of its time."""

import json
import socket
import threading
from contextlib import suppress

from support.model_server import Raw, Request

SILENCE = Raw(status=0)  # no answer comes, however long the client waits


class Server:
    """Takes one request at a time, and gives it to `respond`, which returns a `Raw`."""

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.respond = None
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self):
        with suppress(OSError):  # it was closed
            while True:
                connection, _ = self._listener.accept()
                with connection, connection.makefile("rb") as stream, suppress(OSError, ValueError):  # the client left
                    self._answer(connection, stream)

    def _answer(self, connection, stream):
        _, path, _ = stream.readline().decode().split()
        lines = iter(lambda: stream.readline().decode().strip(), "")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        raw = self.respond(Request(path, headers, json.loads(stream.read(int(headers["content-length"])))))
        if raw is SILENCE:
            stream.read()
            return
        body = json.dumps(raw.body)
        sent = {"content-type": "application/json", "content-length": len(body), "connection": "close", **raw.headers}
        head = [f"HTTP/1.1 {raw.status} ", *(f"{name}: {value}" for name, value in sent.items())]
        connection.sendall("\r\n".join([*head, "", body]).encode())
