"""What counts as a change to the agent, and what does not."""

import json

import pytest

from evalgate.common.errors import UsageError
from evalgate.suite.config import load_config
from evalgate.trials.watch import Matcher, agent_digests

WORKFLOW = ".github/workflows/gate.yml"
FILES = {
    **dict.fromkeys(["README.md", "uv.lock", "lib/shared.py", "shop/src/bot/agent.py", "shop/notes.md"], "one"),
    **dict.fromkeys(["shop/prompts/a.md", "shop/prompts/deep/b.txt", "shop/run.mjs", "shop/app.py"], "one"),
    ".gitignore": "*.local",
    WORKFLOW: "steps: [{uses: acme/evalgate@v1\n}]\nenv: {MODEL: small}",
}


@pytest.fixture
def digests(project):
    for name, text in FILES.items():
        project.write(name, text)

    def digests(watch=("prompts/**",), agent="bot.agent:answer", environ=None):
        config = project.write("shop/evalgate.yaml", json.dumps({"evals": {"agent": agent, "watch": watch}}))
        return agent_digests(load_config(config), environ or {})

    return digests


def changed(before, after):
    return [name for name in before if before[name] != after[name]]


@pytest.mark.parametrize(
    ("file", "text", "part"),
    [
        ("shop/prompts/deep/b.txt", "two", "`prompts/**`"),
        ("shop/prompts/untracked.md", "", "`prompts/**`"),
        ("shop/prompts/.hidden", "", "`prompts/**`"),
        ("shop/prompts/ignored.local", "", "`prompts/**`"),
        ("shop/src/bot/agent.py", "two", "the agent's own code"),
        ("shop/bot/agent.py", "shadows the other", "the agent's own code"),
        ("shop/.env", "MODEL=large", "the agent's own code"),
        ("uv.lock", "two", "the lock files"),
        ("shop/package-lock.json", "{}", "the lock files"),
        ("shop/requirements/base.txt", "anthropic", "the lock files"),
        (WORKFLOW, FILES[WORKFLOW].replace("small", "large"), "the workflow"),
    ],
)
def test_a_change_is_seen_and_named(project, digests, file, text, part):
    before = digests()
    project.write(file, text)
    assert changed(before, digests()) == [part]


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": "two", "shop/notes.md": "two", "shop/evals/cases.yaml": "[]", "other/uv.lock": ""},
        {"shop/prompts/__pycache__/a.pyc": "", "shop/prompts/.DS_Store": "", "shop/prompts/node_modules/a.js": ""},
        {"shop/prompts/env/pyvenv.cfg": "", "shop/prompts/out/run.json": "", "shop/prompts/out/trials.jsonl": ""},
        {WORKFLOW: FILES[WORKFLOW].replace("@v1", "@v2"), ".github/workflows/docs.yml": "on: push"},
    ],
)
def test_what_the_agent_does_not_depend_on_is_not(project, digests, files):
    before = digests()
    for name, text in files.items():
        project.write(name, text)
    assert digests() == before


def test_a_renamed_file_is_a_change(project, digests):
    before = digests()
    (project.path / "shop/prompts/a.md").rename(project.path / "shop/prompts/c.md")
    assert changed(before, digests()) == ["`prompts/**`"]


@pytest.mark.parametrize(
    ("agent", "file"),
    [
        ({"command": ["node", "run.mjs", "{prompt}"]}, "shop/run.mjs"),
        ({"command": ["python", "-m", "bot.agent"]}, "shop/src/bot/agent.py"),
        ({"http": "http://127.0.0.1:9", "start": ["uvicorn", "app:app"]}, "shop/app.py"),
        ({"model": "small", "system": "notes.md"}, "shop/notes.md"),
        ({"transcripts": "../README.md"}, "README.md"),
    ],
)
def test_each_kind_of_agent_has_its_own_file_watched(project, digests, agent, file):
    before = digests(agent=agent)
    project.write(file, "two")
    assert changed(before, digests(agent=agent)) == ["the agent's own code"]


def test_named_variables_and_an_http_agent_s_address_are_watched(digests):
    def under(**environ):
        return digests(["prompts/", "$MODEL"], {"http": "${PREVIEW}/chat"}, environ)

    after = under(MODEL="large", PREVIEW="http://127.0.0.1:9", OTHER="1")
    assert changed(under(), after) == ["`$MODEL`", "`$PREVIEW` in the agent's URL"]


@pytest.mark.parametrize(
    ("watch", "seen"), [(["../lib"], True), ([".."], True), (["."], False), (["../", "!../lib/*.py"], False)]
)
def test_patterns_reach_above_the_config_and_can_take_files_out(project, digests, watch, seen):
    before = digests(watch)
    project.write("lib/shared.py", "two")
    assert (digests(watch) != before) is seen


def test_links_are_followed_but_not_in_circles(project, digests):
    (project.path / "shop/prompts/lib").symlink_to("../../lib")
    (project.path / "lib/back").symlink_to("../shop/prompts")
    (project.path / "lib/broken").symlink_to("nowhere")
    before = digests()
    project.write("lib/shared.py", "two")
    assert changed(before, digests()) == ["`prompts/**`"]


@pytest.mark.parametrize(
    "watch",
    [["promts/**"], ["Prompts/"], ["prompts\\a.md"], ["*.{md,txt}"], ["# prompts"], ["*.mjs", "!run.*"], ["a\\"]],
)
def test_a_pattern_that_selects_nothing_is_refused(digests, watch):
    with pytest.raises(UsageError, match=r"evalgate\.yaml:1:\d+: .*gitignore's syntax"):
        digests(["prompts/", *watch])


@pytest.mark.parametrize(
    "pattern",
    [
        "*.md",
        "/*.md",
        "prompts",
        "prompts/",
        "shop/prompts",
        "shop/*",
        "shop/**/*.txt",
        "**/bot/",
        "s?op/[an]*",
        "lib/",
    ],
)
def test_a_pattern_selects_what_git_would_ignore(project, digests, pattern):
    project.git("init")
    ignored = project.git("ls-files", "--others", "--ignored", f"--exclude={pattern}").splitlines()
    assert ignored
    assert Matcher(project.path).files(pattern) == {project.path / name for name in ignored}
