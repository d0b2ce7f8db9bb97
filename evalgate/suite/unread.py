"""Files of cases that lie beside a suite's, and that its `cases` only just fails to name."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import display
from evalgate.suite.config import Config
from evalgate.suite.source import Source

_YAML_SUFFIX = re.compile(r"\.ya?ml$", re.IGNORECASE)
_CHECKS = re.compile(rb"\bexpect:")
_CASE = re.compile(rb"^(?:\xef\xbb\xbf)? *- +\{?name:", re.MULTILINE)


def unread_case_files(config: Config, source: Source) -> Iterator[Problem]:
    """A config that names its files one by one is taken at its word."""
    if "cases" in config.model_fields_set:
        patterns = [_YAML_SUFFIX.sub(".*", pattern) for pattern in config.cases if glob.has_magic(pattern)]
    else:
        patterns = [f"{Path(config.cases[0]).parent}/**/*"]
    for file in sorted({file for pattern in patterns for file in source.tree.glob(config.root, pattern)}):
        if file not in source.digests and file != config.path and _YAML_SUFFIX.search(file.name):
            with suppress(UsageError):
                if _CASE.search(content := source.tree.read(file)) and _CHECKS.search(content):
                    message = f"the cases in {display(file)} do not run; add the file to the config's `cases`"
                    yield Problem(message, Location(display(file)))
