"""Lists and downloads stored runs. Anyone can upload under any name, so sizes are capped and names are checked."""

import hashlib
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from zipfile import BadZipFile, ZipFile

from requests import Response

from evalgate.common.errors import RunError
from evalgate.github.client import GitHub
from evalgate.github.names import Name, parse_name
from evalgate.record.folder import RUN_FILE, RunFolder, file_name, parse_run
from evalgate.record.run import Run

MAX_PAGES = 10  # of any one listing: a repository has 1,000 requests an hour
MIB = 2**20
MAX_ZIP_BYTES = 2048 * MIB
MAX_RUN_JSON_BYTES = 512 * MIB
MAX_UNPACKED_BYTES = 8192 * MIB


@dataclass(frozen=True)
class Artifact:
    id: int
    name: Name
    digest: str | None
    workflow_run: int | None
    branch: str | None
    commit: str | None
    from_fork: bool  # or of unknown origin

    def __str__(self) -> str:
        return f"artifact {self.name} of workflow run {self.workflow_run}"


def usable(entries: Iterable[Any]) -> list[Artifact]:
    """Of a listing's entries, those that evalgate uploaded and that have not expired. Newest first."""
    found = []
    for entry in entries:
        if (name := parse_name(entry["name"])) and not entry.get("expired"):
            run = entry.get("workflow_run") or {}
            home = run.get("repository_id")
            origin = run.get("id"), run.get("head_branch"), run.get("head_sha")
            from_fork = home is None or run.get("head_repository_id") != home
            found.append(Artifact(entry["id"], name, entry.get("digest"), *origin, from_fork))
    return sorted(found, key=lambda artifact: artifact.id, reverse=True)


def stored_runs(github: GitHub, suites: Iterable[str]) -> tuple[list[Artifact], bool]:
    """The repository's runs, newest first, and whether every artifact was looked at.

    The listing includes expired artifacts and other workflows', which can take more requests than an hour allows.
    Past its first pages, runs are asked for by name: those of `suites`, and of the suites met so far.
    """
    pages = github.pages("actions/artifacts", "artifacts")
    found = usable(chain.from_iterable(islice(pages, MAX_PAGES)))
    if next(pages, None) is None:
        return found, True
    for suite in {*map(file_name, suites), *(artifact.name.suite for artifact in found)}:
        for kind in ("base", "run"):
            named = github.pages("actions/artifacts", "artifacts", name=str(Name(suite, kind)))
            found += chain.from_iterable(takewhile(bool, map(usable, islice(named, MAX_PAGES))))
    return sorted(set(found), key=lambda artifact: artifact.id, reverse=True), False


def entries_of(github: GitHub, workflow_run: int | None) -> Iterator[Any]:
    return github.items(f"actions/runs/{workflow_run}/artifacts", "artifacts")


def fetch_run(github: GitHub, artifact: Artifact) -> Run:
    with _downloaded(github, artifact) as archive:
        return _read_run(archive, artifact)


def fetch_folder(github: GitHub, artifact: Artifact, path: Path) -> tuple[Run, RunFolder]:
    """Unpack the files that a run folder has, and no others."""
    with _downloaded(github, artifact) as archive:
        run = _read_run(archive, artifact)
        members = [member for member in archive.infolist() if RUN_FILE.fullmatch(member.filename)]
        _check_size(sum(member.file_size for member in members), MAX_UNPACKED_BYTES, f"{artifact}, unpacked,")
        for member in members:
            file = path / member.filename
            file.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, file.open("wb") as target:
                shutil.copyfileobj(source, target)
    return run, RunFolder(path)


@contextmanager
def _downloaded(github: GitHub, artifact: Artifact) -> Iterator[ZipFile]:
    with TemporaryFile() as file:

        def save(response: Response) -> str:
            file.seek(0)
            file.truncate()
            digest = hashlib.sha256()
            for chunk in response.iter_content(MIB):
                digest.update(chunk)
                file.write(chunk)
                _check_size(file.tell(), MAX_ZIP_BYTES, str(artifact))
            return f"sha256:{digest.hexdigest()}"

        digest = github.request("GET", f"actions/artifacts/{artifact.id}/zip", save)
        if artifact.digest and artifact.digest != digest:
            raise RunError(f"{artifact} is damaged: expected the digest {artifact.digest}, got {digest}")
        try:
            with ZipFile(file) as archive:
                yield archive
        except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise RunError(f"{artifact} cannot be unpacked: {error}") from None


def _read_run(archive: ZipFile, artifact: Artifact) -> Run:
    if "run.json" not in archive.namelist():
        raise RunError(f"{artifact} holds no run.json")
    member = archive.getinfo("run.json")
    _check_size(member.file_size, MAX_RUN_JSON_BYTES, f"the run.json in {artifact}")
    with archive.open(member) as file:
        return parse_run(file.read(member.file_size), f"the file in {artifact}")


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise RunError(f"{what} is over the limit of {limit // MIB:,} MiB")
