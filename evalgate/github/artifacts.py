"""Names, lists and downloads stored runs. Anyone can upload under any name, so sizes are capped and names checked.

Later versions find baselines and shards by these names, so they are a stored format.
"""

import hashlib
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, islice, takewhile
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from requests import Response

from evalgate.common.errors import RunError
from evalgate.github.client import GitHub
from evalgate.record.folder import FILES, RUN_FILE, RunFolder, StoredRun, file_name, parse_run
from evalgate.record.run import Run
from evalgate.reports.console import Console

_NAME = re.compile(r"evalgate-([^.]+)\.(run|base|shard-\d+-of-\d+)(?:\.attempt-(\d+))?(?:\.\d+)*")


class Name(NamedTuple):
    suite: str  # as `file_name` spells it
    kind: str
    attempt: int = 1  # of a shard, so that a re-run is told apart from a shard that ran twice

    def __str__(self) -> str:
        return f"evalgate-{self.suite}.{self.kind}" + (f".attempt-{self.attempt}" if self.attempt > 1 else "")

    @property
    def is_shard(self) -> bool:
        return self.kind.startswith("shard")

    def spellings(self) -> Iterator[str]:
        yield str(self)
        yield from (f"{self}.{number}" for number in count(2))


def name_for(run: Run, attempt: int) -> Name:
    if shard := run.selection.shard:
        return Name(file_name(run.suite), f"shard-{shard.index}-of-{shard.total}", attempt)
    return Name(file_name(run.suite), "base" if can_be_baseline(run) else "run")


def parse_name(text: str) -> Name | None:
    match = _NAME.fullmatch(text)
    return Name(match[1], match[2], int(match[3] or 1)) if match else None


def can_be_baseline(run: Run) -> bool:
    """A whole run of a base branch, red or green. One that was cut short may lack cases, and their history."""
    return run.policy.base and run.kind == "run" and not (run.selection.shard or run.interrupted or run.faults)


MAX_PAGES = 10  # of any one listing: a repository has 1,000 requests an hour
MIB = 2**20
MAX_ZIP_BYTES = 2048 * MIB
MAX_RUN_JSON_BYTES = 512 * MIB
MAX_UNPACKED_BYTES = 8192 * MIB
BASELINE_FILES = [name for name in FILES if ".jsonl" in name]  # the rest are the record and its reports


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


class DownloadedRun(StoredRun):
    """A run whose artifact lies in `scratch`. Its large files are unpacked when its folder is first asked for."""

    def __init__(self, github: GitHub, artifact: Artifact, scratch: Path) -> None:
        self._artifact, self._zip = artifact, scratch / f"{artifact.id}.zip"
        with self._zip.open("w+b") as file:
            _download(github, artifact, file)
        with _opened(self._zip, artifact) as archive:
            self.run = _read_run(archive, artifact)

    @cached_property
    def folder(self) -> RunFolder:  # type: ignore[override]
        """Unpack the run's large files. One that is damaged or too large is left out, and its trials run live."""
        path = self._zip.with_suffix("")
        for name in BASELINE_FILES:
            try:
                with _opened(self._zip, self._artifact) as archive:
                    _unpack(
                        archive, [each for each in archive.infolist() if each.filename == name], path, self._artifact
                    )
            except (RunError, OSError) as error:
                (path / name).unlink(missing_ok=True)
                Console(stderr=True).print(("warning: ", "warning"), f"the baseline's {name} is left out: {error}")
        return RunFolder(path)


def fetch_folder(github: GitHub, artifact: Artifact, path: Path) -> tuple[Run, RunFolder]:
    """Unpack the files that a run folder has, and no others."""
    with TemporaryFile() as file:
        _download(github, artifact, file)
        with _opened(file, artifact) as archive:
            run = _read_run(archive, artifact)
            _unpack(archive, [each for each in archive.infolist() if RUN_FILE.fullmatch(each.filename)], path, artifact)
    return run, RunFolder(path)


def _download(github: GitHub, artifact: Artifact, file: IO[bytes]) -> None:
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


@contextmanager
def _opened(file: Path | IO[bytes], artifact: Artifact) -> Iterator[ZipFile]:
    try:
        with ZipFile(file) as archive:
            yield archive
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise RunError(f"{artifact} cannot be unpacked: {error}") from None


def _unpack(archive: ZipFile, members: list[ZipInfo], path: Path, artifact: Artifact) -> None:
    _check_size(sum(member.file_size for member in members), MAX_UNPACKED_BYTES, f"{artifact}, unpacked,")
    for member in members:
        file = path / member.filename
        file.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as source, file.open("wb") as target:
            shutil.copyfileobj(source, target)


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


def fetch_shards(github: GitHub, workflow_run: int, suite: str | None, into: Path) -> list[RunFolder]:
    """Download the newest attempt of each shard. One that ran twice in it is returned twice, for `merge` to refuse."""
    stored = usable(entries_of(github, workflow_run))
    latest = latest_shards((artifact.name for artifact in stored), suite)
    return [fetch_folder(github, shard, into / str(shard.id))[1] for shard in stored if shard.name in latest]


def latest_shards(names: Iterable[Name], suite: str | None) -> set[Name]:
    """The newest attempt of each shard of the suite, or of every suite."""
    shards = sorted(name for name in names if name.is_shard and (suite is None or name.suite == file_name(suite)))
    return set({(name.suite, name.kind): name for name in shards}.values())
