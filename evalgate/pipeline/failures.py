"""An exception as the user sees it: a message and an exit code."""

import traceback
from collections.abc import Mapping

from evalgate.errors import EvalgateError, Problem, UsageError
from evalgate.gate.verdict import Exit
from evalgate.masking import Masker
from evalgate.reports import terminal
from evalgate.reports.console import Console
from evalgate.text import shorten_middle

_FAULT_LIMIT = 6000


def describe_fault(error: BaseException, masker: Masker) -> str:
    if isinstance(error, EvalgateError):
        text = str(error)
    elif isinstance(error, OSError):
        text = f"cannot use {error.filename or 'a file'}: {error.strerror or error}"
    else:
        text = f"evalgate itself failed; please report this\n{''.join(traceback.format_exception(error))}"
    return shorten_middle(masker.text(text), _FAULT_LIMIT)


def print_failure(error: BaseException, environ: Mapping[str, str]) -> tuple[int, list[Problem]]:
    """Say what stopped a command. Returns its exit code, and what was said."""
    masker = Masker.from_environment(environ)
    if isinstance(error, UsageError):
        code, problems = Exit.USAGE, [each._replace(message=masker.text(each.message)) for each in error.problems]
    elif isinstance(error, KeyboardInterrupt):
        code, problems = Exit.INTERRUPTED, [Problem("interrupted")]
    else:
        code, problems = Exit.ERROR, [Problem(describe_fault(error, masker))]
    terminal.print_problems(problems, Console(stderr=True))
    return code, problems
