"""Which files the config's `cases` names, and the files of cases that it only just fails to."""

import glob
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import display
from evalgate.parsing.shapes import listed
from evalgate.suite.config import DEFAULT_CASES, Config, read_block
from evalgate.suite.source import Source
from evalgate.suite.trees import Tree

_YAML_SUFFIX = re.compile(r"\.y[a*]?ml$", re.IGNORECASE)
# By their looks, since a file of cases that does not parse is one all the same.
_LIST = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#.*|---)*+[-\[]")
_KEYS = re.compile(rb"""\bname"?:"""), re.compile(rb"""\b(?:expect|prompt|turns|goal|dataset)"?:""")


def named_by(pattern: str, root: Path, tree: Tree) -> list[Path]:
    return [root / pattern] if tree.exists(root / pattern) else tree.glob(root, pattern)


def left_out(patterns: Iterable[object], root: Path, tree: Tree) -> set[Path]:
    """The files that a pattern with a leading `!` names."""
    negated = (pattern[1:] for pattern in patterns if isinstance(pattern, str) and pattern.startswith("!"))
    return {file for pattern in negated for file in named_by(pattern, root, tree)}


def unread_case_files(config: Config, source: Source) -> Iterator[Problem]:
    """Those with another suffix, or in a subfolder. A config that names its files one by one is taken at its word."""
    if "cases" in config.model_fields_set:
        patterns = [PurePosixPath(pattern) for pattern in config.cases if glob.has_magic(pattern)]
    else:
        patterns = [PurePosixPath(DEFAULT_CASES).with_stem("*")]
    wider = (f"{each.parent}/**/{_YAML_SUFFIX.sub('.*', each.name)}" for each in patterns)
    files = {file for pattern in wider for file in source.tree.glob(config.root, pattern.replace("**/**", "**"))}
    for file in sorted(files - source.digests.keys() - left_out(config.cases, config.root, source.tree)):
        if _holds_cases(file, source.tree) and not _is_of_another_suite(file, config, source.tree):
            name = file.relative_to(config.root).as_posix() if file.is_relative_to(config.root) else file
            advice = f'add it to the config\'s `cases`, or add "!{name}" there to leave it out'
            yield Problem(f"the cases in this file would not run; {advice}", Location(display(file)))


def _holds_cases(file: Path, tree: Tree) -> bool:
    with suppress(UsageError):
        content = tree.read(file) if _YAML_SUFFIX.search(file.name) else b""
        return bool(_LIST.match(content)) and all(key.search(content) for key in _KEYS)
    return False


def _is_of_another_suite(file: Path, config: Config, tree: Tree) -> bool:
    """Whether a config beside this one, or nearer to the file, names it."""
    for folder in (folder for folder in file.parents if folder.is_relative_to(config.root)):
        for path in (path for path in tree.glob(folder, "*.y*ml") if not _holds_cases(path, tree)):
            with suppress(UsageError):
                patterns = listed(read_block(path, Source(tree, folder)).get("cases", DEFAULT_CASES))
                named = {each for pattern in patterns for each in named_by(str(pattern), folder, tree)}
                if file in named - left_out(patterns, folder, tree):
                    return True
    return False
