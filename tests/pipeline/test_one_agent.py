"""A run never holds the trials of two versions of the agent."""

import os

import pytest

from evalgate.common.files import MAX_FILE_BYTES
from evalgate.pipeline.conditions import digest_of_folder

CASES = [{"name": name, "run": {"prompt": name}, "expect": {"contains": name}} for name in "ab"]
AGENT = """
    import os
    def answer(prompt):
        with open("calls.log", "a") as calls:
            print(prompt, file=calls)
        return None if "EXPIRED_KEY" in os.environ else prompt
"""


@pytest.fixture(params=["committed", "edited already", "untracked", "outside git"])
def started(project, request):
    if request.param == "untracked":
        project.commit()
    project.suite(CASES, AGENT).write("tools/helper.py", "LIMIT = 1")
    project.write("prompts/tone.txt", "Be kind.")
    if request.param in ("committed", "edited already"):
        project.commit()
    if request.param == "edited already":
        project.write("tools/helper.py", "LIMIT = 2")
    project.evalgate("run", "--out", "out", env={"EXPIRED_KEY": "1"})
    return project


@pytest.mark.parametrize("file", ["tools/helper.py", "prompts/tone.txt"])
def test_resume_is_refused_after_an_edit(started, file):
    started.write(file, "LIMIT = 3")
    result = started.run("--resume", "out")
    assert (result.code, "has changed since" in result.stderr) == (2, True)


def test_what_the_run_itself_wrote_is_no_edit(started):
    assert started.run("--resume", "out").code == 0


def test_shards_of_two_agents_do_not_merge(project):
    project.suite(CASES).commit()
    first = project.run("--shard", "1/2")
    second = project.suite(CASES, "def answer(prompt): return 'a b'").run("--shard", "2/2")
    merged = project.run(first.folder, second.folder, command="merge")
    assert (merged.code, "uncommitted files" in merged.stdout) == (3, True)


@pytest.mark.parametrize("file", ["prompts/summary.md", "cases/x.json", "data/trials.jsonl"])
@pytest.mark.parametrize("out", ["out", "."])
def test_a_file_that_is_only_named_like_a_runs_counts(project, file, out):
    project.suite(CASES, AGENT).write(file, "{}")
    project.commit()
    project.write(file, "[]")
    project.evalgate("run", "--out", out, env={"EXPIRED_KEY": "1"})
    assert project.run("--resume", out).code == 0
    project.write(file, "[1]")
    result = project.run("--resume", out)
    assert (result.code, "an uncommitted file" in result.stderr) == (2, True)


def test_a_runs_files_do_not_count_even_where_all_files_would(project):
    project.suite(CASES, AGENT).commit()
    flags = ["--out", "prompt-runs/1", "--junit", "prompt-runs/junit.xml"]
    project.evalgate("run", *flags, env={"EXPIRED_KEY": "1"})
    assert project.evalgate("run", "--resume", "prompt-runs/1", *flags).code == 0


@pytest.mark.parametrize("size", [2**21, MAX_FILE_BYTES + 1])
def test_an_edit_at_the_end_of_a_large_file_counts(tmp_path, size):
    def digest_with(last_byte, written):
        with (path := tmp_path / "prompts.jsonl").open("wb") as file:
            file.seek(size - 1)
            file.write(last_byte)
        os.utime(path, (written, written))
        return digest_of_folder(tmp_path)

    assert digest_with(b"a", 1) == digest_with(b"a", 1) != digest_with(b"b", 2)
    assert (digest_with(b"a", 1) == digest_with(b"a", 2)) == (size <= MAX_FILE_BYTES)


@pytest.mark.parametrize(("part", "tone", "model"), [("`data/**`", "curt", "small"), ("`$MODEL`", "kind", "large")])
def test_shards_that_differ_in_what_watch_names_do_not_merge(project, part, tone, model):
    project.suite(CASES, watch=["data/**", "$MODEL"]).write("data/tone.txt", "kind")
    first = project.run("--shard", "1/2", env={"MODEL": "small"})
    project.write("data/tone.txt", tone)
    second = project.run("--shard", "2/2", env={"MODEL": model})
    merged = project.run(first.folder, second.folder, command="merge")
    assert (merged.code, f"differ in {part}, which `watch` names" in merged.stdout) == (3, True)


def test_what_each_job_sets_up_for_itself_may_differ_and_is_warned_of(project):
    project.suite(CASES, watch=["agent.py"])
    shards = []
    for index in (1, 2):
        project.write(".env", f"DATABASE=test_{index}")
        shards.append(project.run("--shard", f"{index}/2").folder)
    merged = project.run(*shards, command="merge")
    assert (merged.code, merged.run["conditions"]["watched"]) == (0, {})
    assert "warning: The shards differ in the agent's own code" in merged.stdout


@pytest.mark.parametrize("file", ["local/tone.txt", "settings.local.yaml", "dist/agent.js", ".claude/notes.md"])
def test_resume_is_refused_after_an_edit_to_a_file_that_git_ignores(project, file):
    project.suite(CASES, AGENT).write(".gitignore", f"{file}\n")
    project.write(file, "kind")
    project.commit()
    project.evalgate("run", "--out", "out", env={"EXPIRED_KEY": "1"})
    project.write("nightly.log", "...")
    project.write(file, "curt")
    result = project.run("--resume", "out")
    assert (result.code, f"a file that git does not track ({file})" in result.stderr) == (2, True)


@pytest.mark.parametrize("in_env_file", [False, True])
@pytest.mark.parametrize(
    ("name", "code"), [("TONE", 2), ("MAX_STEPS", 2), ("ANTHROPIC_MODEL", 2), ("SHOP_API_KEY", 0), ("WINDOWID", 0)]
)
def test_resume_is_refused_after_a_change_to_a_variable_that_the_agent_may_read(project, name, code, in_env_file):
    def run(value, *flags, **env):
        project.write(".env", f"{name}={value}" if in_env_file else "")
        return project.evalgate("run", *flags, env=env if in_env_file else {name: value, **env})

    project.suite(CASES, AGENT).write("settings.py", "max_steps, names = 3, ['TONE', 'SHOP_API_KEY']")
    project.commit()
    run("first-value", "--out", "out", EXPIRED_KEY="1")
    result = run("second-value", "--resume", "out")
    assert (result.code, f"may read ({name})" in result.stderr) == (code, code == 2)


def test_a_whole_run_keeps_nothing_of_the_environment(project):
    assert project.suite(CASES).run().run["conditions"]["variables"] == {}
