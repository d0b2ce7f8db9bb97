"""The files of a first suite: a config, cases, a sample agent and the workflows that fit the project."""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from importlib.resources import files
from pathlib import Path
from string import Template
from textwrap import indent
from typing import Literal

import yaml

from evalgate.common.errors import RunError, UsageError
from evalgate.common.files import display
from evalgate.common.project import is_ignored
from evalgate.suite.config import load_config
from evalgate.trials.watch import own_files, walk, with_imports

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
_IMPORT = re.compile(r"^[ \t]*(?:from ([\w.]+) )?import ([\w., ]*)", re.MULTILINE)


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
    """Going by the project files, the config and the agent's imports.

    A lock file would also name what is only a library's dependency.
    """
    files = [file for folder in folders for marker in _MARKERS[language] for file in folder.glob(marker)]
    text = " ".join(_imported_modules(folders[0])) + "\n"
    for file in [*files, *folders[0].glob("evalgate.y*ml")]:
        with suppress(OSError):
            text += re.sub(r"#.*", "", file.read_text("utf-8", "replace")) + "\n"
    return [variable for variable, library in _KEYS.items() if re.search(library, text, re.IGNORECASE)]


def _imported_modules(folder: Path) -> Iterator[str]:
    """With dashes, as a requirement has them."""
    for file in _agent_files(folder):
        with suppress(OSError):
            for package, names in _IMPORT.findall(file.read_text("utf-8", "replace") if file.suffix == ".py" else ""):
                yield re.sub(r"[._]", "-", f"{package}.{names}" if package in ("", "google") else package)


def _agent_files(folder: Path) -> Iterable[Path]:
    """Until a config names the agent, it may be any of the project's sources."""
    with suppress(UsageError):
        for path in folder.glob("evalgate.y*ml"):
            config = load_config(path)
            return with_imports(own_files(config), config.root)
    parts = {file: file.relative_to(folder).parts for file in walk(folder) if file.suffix == ".py"}
    return [file for file, names in parts.items() if not any(is_ignored(name, "sources") for name in names)]


def _default_branch(top: Path) -> str:
    """What the remote says; else a branch with a usual name; else the current one."""

    def git(*args: str) -> str:
        try:
            return subprocess.run(["git", *args], cwd=top, capture_output=True, encoding="utf-8").stdout.strip()
        except FileNotFoundError:
            return ""

    branches = git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes/origin").split()
    names = {name.removeprefix("refs/heads/").removeprefix("refs/remotes/origin/") for name in branches}
    return (
        git("symbolic-ref", "refs/remotes/origin/HEAD").removeprefix("refs/remotes/origin/")
        or next((name for name in ("main", "master", "trunk", "develop", "dev") if name in names), "")
        or git("branch", "--show-current")
        or "main"
    )


_ON_GITHUB = re.compile(r"[\w+]+://(?:[^/@]*@)?[^/@]*github[^/@]*/([\w.-]+/[\w.-]+?)(?:\.git)?/?", re.ASCII)


def installed_action() -> str | None:
    """`OWNER/REPO@REF`, if evalgate was installed from a git URL on GitHub."""
    with suppress(PackageNotFoundError, ValueError):
        match json.loads(distribution("evalgate-action").read_text("direct_url.json") or ""):
            case {"url": str(url), "vcs_info": {"commit_id": commit, **revision}} if at := _ON_GITHUB.fullmatch(url):
                return f"{at[1]}@{revision.get('requested_revision', commit)}"
    return None


PLACEHOLDER_OWNER = "your-org"
_SAMPLE_AGENTS = {
    "sample_agent.py": "evals.sample_agent:answer",
    "sample_agent.mjs": "{command: [node, evals/sample_agent.mjs], format: json}",
}


class _Template(Template):
    delimiter = "%"  # workflows are full of `$`


def first_files(project: Survey, action: str) -> dict[Path, str]:
    """What each file should hold. A project that has a config gets only the last two, the workflows."""
    place = "-".join(re.findall(r"[a-z0-9_]+", _from_top(project, project.folder).lower()))
    job = f"evalgate-{place}" if place else "evalgate"
    existing = next((path for name in ("yaml", "yml") if (path := project.folder / f"evalgate.{name}").exists()), None)
    config = existing or project.folder / "evalgate.yaml"
    steps = indent("\n".join(_steps(project, action, config)), " " * 6)
    workflows = project.top / ".github" / "workflows"
    suite = {} if existing else _sample_suite(project, config, place or "evals")
    return {
        **suite,
        workflows / f"{job}.yml": _fill("workflow.yml", job=job, branch=_scalar(project.branch), steps=steps),
        workflows / f"{job}-weekly.yml": _fill("weekly.yml", job=job, steps=steps),
    }


def create(path: Path, text: str) -> bool:
    """Write a file, unless there is one already."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() or path.is_symlink():
            return False
        path.write_bytes(text.encode())
    except OSError as error:
        raise RunError(f"cannot write {display(path)}: {error.strerror}") from None
    return True


def _sample_suite(project: Survey, config: Path, name: str) -> dict[Path, str]:
    agent = "sample_agent.mjs" if project.language == "node" else "sample_agent.py"
    return {
        config: _fill("evalgate.yaml", name=_scalar(name), agent=_SAMPLE_AGENTS[agent]),
        project.folder / "evals" / "cases.yaml": _fill("cases.yaml"),
        project.folder / "evals" / agent: _fill(agent),
    }


def _steps(project: Survey, action: str, config: Path) -> Iterator[str]:
    """The lines of the steps after the checkout."""
    in_container = project.language == "python"
    if project.language == "other":
        yield "# Set up your language and build your agent here."
    if project.language == "node" and project.install:
        yield from ("- uses: actions/setup-node@v6", "  with:", "    node-version: 24")
        yield f"- run: {project.install.command}"
        if project.install.folder != project.top:
            yield f"  working-directory: {_scalar(_from_top(project, project.install.folder))}"
    yield f"- uses: {action if in_container else action.replace('@', '/host@', 1)}"
    yield "  with:"
    if project.folder != project.top:
        yield f"    config: {_scalar(_from_top(project, config))}"
    if in_container and project.install:
        yield f"    install: {project.install.command}"
    yield "    anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }} # needed once a case asks the judge"
    if project.key_variables:
        yield "  env:"
        yield from (f"    {name}: ${{{{ secrets.{name} }}}}" for name in project.key_variables)


def _from_top(project: Survey, path: Path) -> str:
    return path.relative_to(project.top).as_posix()


def _scalar(text: str) -> str:
    """Text as YAML, in quotes only if it needs them."""
    return yaml.safe_dump([text], default_flow_style=True, allow_unicode=True, width=float("inf")).strip()[1:-1]


def _fill(template: str, **values: str) -> str:
    return _Template((files("evalgate.scaffold") / "templates" / template).read_text("utf-8")).substitute(values)
