"""The `.env` files that an agent may load. evalgate reads them only to know what they hold."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from io import StringIO
from pathlib import Path

_ENV_FILE = re.compile(r"\.env([.-].+)?|.+\.env")
_TEMPLATE = re.compile(r"(^|[._-])(example|sample|template|tmpl|tpl|dist|schema)($|[._-])", re.IGNORECASE)


def find_env_files(root: Path, programs: Iterable[str] = ()) -> list[Path]:
    """Loaders search upwards from the working directory or from the code, and some are pointed at a subfolder.

    `programs` are the paths that the agent may be started from, relative to `root`.
    """
    starts = [Path.cwd(), root.absolute(), *(root.absolute() / program for program in programs)]
    folders = {folder for start in starts for folder in (start, *start.parents)}
    folders.update(root.absolute() / name for name in _names_in(root) if not name.startswith("."))
    files = (folder / name for folder in folders for name in _names_in(folder) if _ENV_FILE.fullmatch(name))
    return sorted(file for file in files if not _TEMPLATE.search(file.name))


def read_env_files(files: Iterable[Path], environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each variable that has a value. One that is set twice comes twice, as loaders differ on which stands."""
    known = dict(environ)
    for text in filter(None, map(_text_of, files)):
        # `dotenv_values` would keep only the last value, and print a warning for each line that it cannot parse.
        from dotenv.parser import parse_stream
        from dotenv.variables import parse_variables

        for name, written, *_ in parse_stream(StringIO(text)):
            if name and written and (value := "".join(atom.resolve(known) for atom in parse_variables(written))):
                known[name] = value
                yield name, value


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return os.listdir(folder)  # noqa: PTH208 (a path for each entry would slow the start)
    return []


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():  # a password manager may put a pipe there, which only the agent should read
            return file.read_text("utf-8-sig", "replace")
    return ""
