"""Azure's blob store emulator, on loopback. GitHub keeps artifacts in the real one."""

import base64
import hmac
import os
import re
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

import requests

ACCOUNT, KEY = "rig", b"rig-test-key"


def _signed_query():
    """An account's shared access signature."""
    grant = {"sp": "rwc", "ss": "b", "srt": "co", "se": "2099-01-01T00:00:00Z", "sv": "2019-12-12"}
    signed = "\n".join([ACCOUNT, grant["sp"], grant["ss"], grant["srt"], "", grant["se"], "", "", grant["sv"], ""])
    return urlencode({**grant, "sig": base64.b64encode(hmac.digest(KEY, signed.encode(), "sha256"))})


@contextmanager
def azurite():
    """Yields a function from a blob's name to its signed URL."""
    command = ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", "0"]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    environ = {**os.environ, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{base64.b64encode(KEY).decode()}"}
    with subprocess.Popen(command, env=environ, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[1] for line in server.stdout if (found := re.search(r"listens on (\S+)", line)))
            container = f"{address}/{ACCOUNT}/artifacts"
            requests.put(f"{container}?restype=container&{_signed_query()}", timeout=30).raise_for_status()
            yield lambda name: f"{container}/{name}?{_signed_query()}"
        finally:
            server.kill()
