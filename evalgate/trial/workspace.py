"""The folder that a trial's agent works in."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from evalgate.common.errors import CallError


@contextmanager
def temporary_workspace() -> Iterator[Path]:
    with TemporaryDirectory(prefix="evalgate-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


def write_files(workspace: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        path = workspace / name
        if not path.resolve().is_relative_to(workspace):
            raise CallError(f"a link that the agent made leads `{name}` out of the workspace")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        except OSError as error:
            raise CallError(f"cannot write `{name}` into the workspace: {error.strerror}") from None
