"""An exception as the user sees it: a message and an exit code."""

import traceback
from collections.abc import Mapping

from evalgate.common.errors import EvalgateError, Problem, UsageError
from evalgate.common.masking import Masker
from evalgate.common.text import shorten_middle
from evalgate.gate.verdict import Exit
from evalgate.reports import terminal
from evalgate.reports.console import Console

_FAULT_LIMIT = 6000


def describe_fault(error: BaseException, masker: Masker) -> str:
    if isinstance(error, EvalgateError):
        text = str(error)
    elif isinstance(error, OSError):
        text = f"cannot use {error.filename or 'a file'}: {error.strerror or error}"
    else:
        text = f"evalgate itself failed; please report this\n{''.join(traceback.format_exception(error))}"
    return shorten_middle(masker.text(text), _FAULT_LIMIT)


def explain(error: BaseException, environ: Mapping[str, str]) -> list[Problem]:
    masker = Masker.from_environment(environ)
    if isinstance(error, UsageError):
        return [Problem(masker.text(message), where) for message, where in error.problems]
    return [Problem("interrupted" if isinstance(error, KeyboardInterrupt) else describe_fault(error, masker))]


def print_failure(error: BaseException, environ: Mapping[str, str]) -> int:
    """Say what stopped a command, and return its exit code."""
    terminal.print_problems(explain(error, environ), Console(stderr=True))
    if isinstance(error, KeyboardInterrupt):
        return Exit.INTERRUPTED
    return Exit.USAGE if isinstance(error, UsageError) else Exit.ERROR
