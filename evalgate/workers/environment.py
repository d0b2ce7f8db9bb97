"""What a child process starts with: its variables, its interpreter and its program."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from evalgate.common.errors import UsageError

_RUNNER_PREFIXES = ("INPUT_", "ACTIONS_")
_RUNNER_NAMES = {"GITHUB_TOKEN", "GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"}
_PYTHONS = ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else ("bin/python",)


def child_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """evalgate's variables, less the action's inputs, tokens and command files."""
    kept = {
        name: value
        for name, value in environ.items()
        if name not in _RUNNER_NAMES and not name.startswith(_RUNNER_PREFIXES)
    }
    return {**kept, "EVALGATE_PURPOSE": "eval"}


def default_interpreter(root: Path, environ: Mapping[str, str]) -> str:
    """The project's own Python."""
    if chosen := environ.get("EVALGATE_PYTHON"):
        return chosen
    # Conda activates `base` in every shell, so that says nothing about this project.
    conda = environ.get("CONDA_PREFIX") if environ.get("CONDA_DEFAULT_ENV") != "base" else None
    folders = filter(None, (environ.get("VIRTUAL_ENV"), conda, str(root / ".venv"), ".venv"))
    pythons = (Path(folder, name).absolute() for folder in folders for name in _PYTHONS)
    return next((str(python) for python in pythons if python.is_file()), _python_on_path())


def _python_on_path() -> str:
    return "python" if sys.platform == "win32" else "python3"


def find_program(name: str, root: Path, environ: Mapping[str, str]) -> str:
    """A bare name is looked up on PATH; a path is relative to the config's folder."""
    bare = Path(name).name == name
    if found := shutil.which(name if bare else root.absolute() / name, path=environ.get("PATH")):
        return str(Path(found).absolute())
    if not (root / name).is_file():
        why = "it is not on PATH" if bare else "there is no such file (paths are relative to the config)"
    else:
        why = f"it is not on PATH; write `./{name}`" if bare else "it is not executable; run `chmod +x` on it"
    raise cannot_start(name, why, environ)


def cannot_start(program: str, why: str, environ: Mapping[str, str]) -> UsageError:
    message = f"cannot start `{program}`: {why}"
    if environ.get("EVALGATE_CONTAINER") == "1":
        message += (
            "\nThe Docker action has only its own Python. To run in the job's environment, "
            "use `your-org/evalgate-action/host@v1`."
        )
    return UsageError(message)
