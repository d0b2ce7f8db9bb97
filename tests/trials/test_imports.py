"""`watch` covers the project's modules that the agent imports, though no pattern names them."""

import json
import sys
import time

import pytest

from evalgate.pipeline.options import RunOptions
from evalgate.pipeline.run import run_suite

COMPUTED = """
    import importlib, os

    def answer(prompt):
        if prompt == "crash":
            os._exit(1)
        return importlib.import_module("skills." + prompt).REPLY
"""


def suite(project, source, names=("ann", "bob"), expect=None, watch=(), **config):
    project.write("prompts/style.txt", "Kind.")
    for name in names:
        project.write(f"skills/{name}.py", "REPLY = 'fine'")
    cases = [{"name": name, "run": {"prompt": name}, "expect": expect or {"contains": "fine"}} for name in names]
    return project.suite(cases, source, watch=["prompts/**", *watch], **config)


def reuses(project, baseline):
    result = project.run("--baseline", baseline)
    return "were reused" in " ".join(result.text.split())


@pytest.mark.parametrize(
    ("source", "config"),
    [
        ("from skills import ann\ndef answer(prompt): return ann.REPLY", {}),
        ("def answer(prompt):\n    from skills.ann import REPLY\n    return REPLY", {}),
        (COMPUTED, {}),
        ("import skills.ann\nprint(skills.ann.REPLY)", {"agent": {"command": [sys.executable, "agent.py"]}}),
    ],
    ids=["plain", "lazy", "computed", "command"],
)
def test_a_syntax_error_in_an_imported_module_is_an_error(project, source, config):
    main = suite(project, source, **config).run("--base")
    project.write("skills/unused.py", "(")
    assert (main.code, reuses(project, main.folder)) == (0, True)
    project.write("skills/ann.py", "(")
    assert project.run("--baseline", main.folder).code == 3


def test_a_run_that_reused_replies_hands_the_list_on(project):
    main = suite(project, COMPUTED).run("--base")
    second = project.run("--baseline", main.folder)
    assert list(second.run["conditions"]["imported"]) == ["agent.py", "skills/ann.py", "skills/bob.py"]
    (project.path / "skills/bob.py").unlink()
    third = project.run("--baseline", second.folder)
    assert (third.code, "a change in skills/bob.py" in " ".join(third.text.split())) == (3, True)


def test_a_merge_has_the_modules_of_every_shard(project):
    suite(project, COMPUTED)
    shards = [project.run("--base", "--shard", f"{index}/3").folder for index in (1, 2, 3)]
    main = project.run(*shards, command="merge")
    assert list(main.run["conditions"]["imported"]) == ["agent.py", "skills/ann.py", "skills/bob.py"]
    assert reuses(project, main.folder)


def test_a_worker_that_crashes_later_has_told_of_its_modules(project):
    main = suite(project, COMPUTED, names=["ann", "crash"], concurrency=1).run("--base")
    assert "skills/ann.py" in main.run["conditions"]["imported"]


def test_a_baseline_without_the_list_is_not_reused(project):
    main = suite(project, COMPUTED).run("--base")
    stored = main.run
    del stored["conditions"]["imported"]
    (main.folder / "run.json").write_text(json.dumps(stored))
    assert not reuses(project, main.folder)


def test_nor_is_one_whose_module_was_edited_as_it_ran(project):
    source = COMPUTED.replace("os._exit(1)", "open('skills/ann.py', 'w').write('REPLY = 1'); return 'fine'")
    assert not reuses(project, suite(project, source, names=["ann", "crash"], concurrency=1).run("--base").folder)


def test_a_check_s_own_modules_are_not_the_agent_s(project):
    project.write("checks.py", "import bar, skills.ann\ndef good(output): return len(output) > bar.LOW")
    project.write("bar.py", "LOW = 1")
    source = "def answer(prompt):\n    import skills.ann\n    return skills.ann.REPLY"
    main = suite(project, source, expect={"python": "checks:good"}).run("--base")
    assert list(main.run["conditions"]["imported"]) == ["agent.py", "skills/ann.py"]
    project.write("bar.py", "LOW = 2")
    assert reuses(project, main.folder)


def test_nor_are_libraries_or_what_a_pattern_takes_out(project):
    project.write("env/pyvenv.cfg", "")
    for name in ("env/src/one.py", "lib/site-packages/two.py", "version.py"):
        project.write(name, "")
    source = "import sys\nsys.path += ['env/src', 'lib/site-packages']\nimport one, two, version\nanswer = lambda p: p"
    main = suite(project, source, watch=["!version.py"]).run("--base")
    project.write("version.py", "NUMBER = 2")
    assert (list(main.run["conditions"]["imported"]), reuses(project, main.folder)) == (["agent.py"], True)


def test_a_fixture_s_helper_counts(project):
    project.write("orders.py", "from skills import ann\ndef reply(): yield ann.REPLY")
    main = suite(project, "def answer(prompt, fixture): return fixture", fixture="orders:reply").run("--base")
    assert reuses(project, main.folder)
    project.write("skills/ann.py", "(")
    assert project.run("--baseline", main.folder).code == 3


def test_a_module_that_the_action_s_install_builds_does_not_stand_in_the_way(project, monkeypatch):
    def install(prepared):
        time.sleep(0.05)  # file times are coarser than the clock
        project.write("built.py", "def answer(prompt): return 'fine'")

    monkeypatch.chdir(suite(project, "from built import answer").path)
    main = run_suite(RunOptions(base=True), project.env, before_calls=install)
    (project.path / "built.py").unlink()
    assert (main.run.verdict, reuses(project, main.folder.path)) == ("pass", True)
