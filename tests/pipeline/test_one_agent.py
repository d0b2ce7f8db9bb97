"""A run never holds the trials of two versions of the agent."""

import pytest

CASES = [{"name": name, "run": {"prompt": name}, "expect": {"contains": name}} for name in "ab"]
AGENT = """
    import os
    def answer(prompt):
        with open("calls.log", "a") as calls:
            print(prompt, file=calls)
        return None if "OUTAGE" in os.environ else prompt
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
    project.evalgate("run", "--out", "out", env={"OUTAGE": "1"})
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
