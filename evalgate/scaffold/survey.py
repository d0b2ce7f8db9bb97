"""What `init` finds out about a project before it writes anything."""

import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Language = Literal["python", "node", "other"]

_MARKERS: dict[Language, tuple[str, ...]] = {
    "python": ("pyproject.toml", "requirements.txt", "setup.py", "Pipfile"),
    "node": ("package.json",),
    "other": (
        *("go.mod", "Cargo.toml", "Gemfile", "composer.json", "mix.exs", "deno.json", "Package.swift"),
        *("pom.xml", "build.gradle", "build.gradle.kts", "build.sbt", "*.csproj", "*.sln", "CMakeLists.txt"),
    ),
}

# The first of these files that a project has says how it is installed. The action knows the other Python files itself.
_INSTALLS: dict[Language, dict[str, str]] = {
    "python": {"poetry.lock": "uvx poetry install", "Pipfile.lock": "uvx pipenv sync"},
    "node": {
        "package-lock.json": "npm ci",
        "pnpm-lock.yaml": "corepack pnpm install",
        "yarn.lock": "corepack yarn install",
        "package.json": "npm install",
    },
    "other": {},
}

# The variable that a provider's libraries read, and what their names hold. Anthropic's key is always passed.
_KEYS = {
    "OPENAI_API_KEY": r"\bopenai\b",
    "GEMINI_API_KEY": r"google[-_/](genai|adk|generative-?ai)\b",
    "GOOGLE_GENERATIVE_AI_API_KEY": r'@ai-sdk/google"',
    "MISTRAL_API_KEY": r"\bmistral(ai)?\b",
    "GROQ_API_KEY": r"\bgroq\b",
}


@dataclass(frozen=True)
class Install:
    command: str
    folder: Path


@dataclass(frozen=True)
class Survey:
    folder: Path
    top: Path  # the repository's root; the folder itself outside a repository
    branch: str  # the default one
    language: Language
    install: Install | None
    key_variables: list[str]  # of the providers that it uses, other than Anthropic


def survey(folder: Path) -> Survey:
    upwards = [folder, *folder.parents]
    top = next((parent for parent in upwards if (parent / ".git").exists()), folder)
    folders = upwards[: upwards.index(top) + 1]
    language = _language(folders)
    keys = _key_variables(language, folders)
    return Survey(folder, top, _default_branch(top), language, _install(language, folders), keys)


def _language(folders: list[Path]) -> Language:
    """The nearest project file decides. With none, it is Python."""
    for folder in folders:
        for language, markers in _MARKERS.items():
            if any(any(folder.glob(marker)) for marker in markers):
                return language
    return "python"


def _install(language: Language, folders: list[Path]) -> Install | None:
    for file, command in _INSTALLS[language].items():
        for folder in folders:
            if (folder / file).exists():
                return Install(command, folder)
    return None


def _key_variables(language: Language, folders: list[Path]) -> list[str]:
    """Going by the project files and the config. A lock file would also name what is only a library's dependency."""
    files = [file for folder in folders for marker in _MARKERS[language] for file in folder.glob(marker)]
    text = ""
    for file in [*files, *folders[0].glob("evalgate.y*ml")]:
        with suppress(OSError):
            text += re.sub(r"#.*", "", file.read_text("utf-8", "replace")) + "\n"
    return [variable for variable, library in _KEYS.items() if re.search(library, text, re.IGNORECASE)]


def _default_branch(top: Path) -> str:
    """What the remote says; else a branch with a usual name; else the current one."""

    def git(*args: str) -> str:
        try:
            return subprocess.run(["git", *args], cwd=top, capture_output=True, encoding="utf-8").stdout.strip()
        except FileNotFoundError:
            return ""

    return (
        git("symbolic-ref", "refs/remotes/origin/HEAD").removeprefix("refs/remotes/origin/")
        or git("for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", "refs/heads/main", "refs/heads/master")
        or git("branch", "--show-current")
        or "main"
    )
