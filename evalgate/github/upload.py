"""Uploads a run folder through the artifact service, which only container and JavaScript actions can reach."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import urljoin, urlsplit
from zipfile import ZIP_DEFLATED, ZipFile

from requests import Response

from evalgate.github.artifacts import Name
from evalgate.github.client import GitHubError, Transport

BLOCK_BYTES = 8 * 2**20
_MOST_NAMES = 300  # a matrix has up to 256 legs
_SERVICE = "/twirp/github.actions.results.api.v1.ArtifactService/"


def is_enterprise_server(environ: Mapping[str, str]) -> bool:
    """GitHub Enterprise Server has no such service."""
    host = urlsplit(environ.get("GITHUB_SERVER_URL", "")).hostname or "github.com"
    return host not in ("github.com", "localhost", "127.0.0.1") and not host.endswith((".ghe.com", ".localhost"))


def can_upload(environ: Mapping[str, str]) -> bool:
    return bool(environ.get("ACTIONS_RESULTS_URL") and environ.get("ACTIONS_RUNTIME_TOKEN"))


class Uploader:
    def __init__(self, environ: Mapping[str, str], transport: Transport) -> None:
        self._transport = transport
        self._url = urljoin(environ["ACTIONS_RESULTS_URL"], _SERVICE)
        self._token = environ["ACTIONS_RUNTIME_TOKEN"]
        self._longest_retention = int(environ.get("GITHUB_RETENTION_DAYS") or 0)

    def upload(self, folder: Path, name: Name, retention_days: int | None = None) -> str:
        """Store the folder's files at the root of a new artifact, and return its id."""
        with TemporaryFile() as archive:
            _pack(folder, archive)
            free_name, url = self._create(name, retention_days)
            digest = self._send(archive, url)
            size = str(archive.tell())
        return self._call("FinalizeArtifact", "artifact_id", name=free_name, size=size, hash=f"sha256:{digest}")

    def _create(self, name: Name, days: int | None) -> tuple[str, str]:
        options: dict[str, Any] = {"version": 7, "mime_type": "application/zip"}
        if days:
            now = datetime.fromtimestamp(self._transport.clock(), UTC)
            expiry = now + timedelta(days=min(days, self._longest_retention or days))
            options["expires_at"] = expiry.strftime("%Y-%m-%dT%H:%M:%SZ")
        for spelling in islice(name.spellings(), _MOST_NAMES):
            try:
                return spelling, self._call("CreateArtifact", "signed_upload_url", name=spelling, **options)
            except GitHubError as error:
                if error.status != 409:
                    raise
        raise GitHubError(f"the name {name} is taken, and so is each one up to {name}.{_MOST_NAMES}")

    def _send(self, archive: IO[bytes], url: str) -> str:
        """Put the zip in blob storage, and return its SHA-256."""
        archive.seek(0)
        digest = hashlib.sha256()
        blocks: list[str] = []
        while chunk := archive.read(BLOCK_BYTES):
            digest.update(chunk)
            blocks.append(base64.b64encode(b"%09d" % len(blocks)).decode())
            self._put(url, chunk, {"Content-Type": "application/octet-stream"}, comp="block", blockid=blocks[-1])
        latest = "".join(f"<Latest>{block}</Latest>" for block in blocks)
        listing = f'<?xml version="1.0" encoding="UTF-8"?><BlockList>{latest}</BlockList>'.encode()
        headers = {"Content-Type": "application/xml", "x-ms-blob-content-type": "application/zip"}
        self._put(url, listing, headers, comp="blocklist")
        return digest.hexdigest()

    def _put(self, url: str, data: bytes, headers: dict[str, str], **query: str) -> None:
        self._transport.send("blob storage", "PUT", url, lambda _: None, params=query, data=data, headers=headers)

    def _call(self, method: str, wanted: str, **fields: Any) -> str:
        """One field of the reply, which may be spelt in camel case."""
        body, headers = {**_backend_ids(self._token), **fields}, {"Authorization": f"Bearer {self._token}"}
        reply = self._transport.send(method, "POST", self._url + method, Response.json, json=body, headers=headers)
        camel_case = re.sub("_(.)", lambda letter: letter[1].upper(), wanted)
        if isinstance(reply, dict) and reply.get("ok") and (value := reply.get(wanted) or reply.get(camel_case)):
            return str(value)
        raise GitHubError(f"{method} was not granted: expected a reply with `ok` and `{wanted}`")


def _pack(folder: Path, archive: IO[bytes]) -> None:
    with ZipFile(archive, "w", ZIP_DEFLATED, compresslevel=1) as zipped:
        for file in sorted(folder.rglob("*")):
            if file.is_file() and not file.is_symlink():
                zipped.write(file, file.relative_to(folder))


def _backend_ids(token: str) -> dict[str, str]:
    try:
        scopes = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["scp"].split()
        _, run, job = next(scope for scope in scopes if scope.startswith("Actions.Results:")).split(":")
    except (LookupError, ValueError, StopIteration):
        raise GitHubError("ACTIONS_RUNTIME_TOKEN does not name this workflow run and job") from None
    return {"workflow_run_backend_id": run, "workflow_job_run_backend_id": job}
