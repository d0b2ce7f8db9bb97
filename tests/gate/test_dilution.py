"""Additions to a mean are listed when, and only when, they are what carries it over its bar."""

import pytest

PASSING = {"name": "kept", "run": {"prompt": "sorry, refund"}, "expect": [{"contains": ["sorry", "refund"]}]}
HALF = {"name": "half", "run": {"prompt": "sorry, no"}, "expect": [{"contains": ["sorry", "refund"]}]}
EASY = [{"name": f"easy{n}", "run": {"prompt": f"hello {n}"}, "expect": {"contains": "hello"}} for n in range(4)]
HELD = {"quarantine": {"until": "2999-01-01", "reason": "Flaky."}}
PADDED = HALF | {"expect": [{"contains": ["sorry", "refund", "s", "o", "r", "y", "n", "no"]}]}
COPIED = HALF | {"expect": [*HALF["expect"], *[{"contains": "sorry"}] * 3]}


def run_edited(project, old, new, threshold, *args):
    config = {"thresholds": {"containment": threshold}}
    project.suite(old, **config).commit()
    return project.suite(new, **config).run("--against", "HEAD", *args)


@pytest.mark.parametrize(
    ("old", "new", "lifted"),
    [
        pytest.param([PASSING, HALF], [PASSING, PADDED], "half", id="easy strings"),
        pytest.param([PASSING, HALF], [PASSING, COPIED], "half", id="easy checks"),
        pytest.param([PASSING, HALF], [PASSING, HALF, *EASY[:2]], "easy0, easy1", id="easy cases"),
        pytest.param([PASSING, HALF, EASY[0] | HELD], [PASSING, HALF, EASY[0]], "easy0", id="out of quarantine"),
    ],
)
def test_an_addition_that_hides_a_miss_is_listed(project, old, new, lifted):
    result = run_edited(project, old, new, 0.8)
    [found] = result.run["weakenings"]
    assert (result.code, found["old"]) == (1, "0.75 without it")
    assert found["message"] == f"`containment` gets past its threshold of 0.8 only with what was added ({lifted})"


def test_the_same_additions_are_free_when_the_mean_does_not_need_them(project):
    result = run_edited(project, [PASSING, HALF], [PASSING, PADDED, *EASY], 0.75)
    assert (result.code, result.run["weakenings"]) == (0, [])


def test_a_min_score_is_a_mean_too(project):
    floor = {"min_score": 0.8}
    result = run_edited(project, [HALF | floor], [PADDED | floor], 0.1)
    assert (result.code, "reaches its `min_score` of 0.8 only with" in result.stdout) == (1, True)


def test_shards_leave_it_to_the_merge_which_can_accept_it(project):
    first = run_edited(project, [PASSING, HALF], [PASSING, HALF, *EASY], 0.8, "--shard", "1/2")
    folders = first.folder, project.run("--against", "HEAD", "--shard", "2/2").folder
    merged, accepted = (project.run(*folders, *args, command="merge") for args in ((), ("--accept",)))
    assert [(each.code, len(each.run["weakenings"])) for each in (first, merged, accepted)] == [(0, 0), (1, 1), (0, 1)]


@pytest.mark.parametrize(("on_main", "code"), [("prompt", 0), ("prompt + ' refund'", 1)])
def test_under_block_on_regression_an_addition_hides_nothing_if_main_was_as_low(project, on_main, code):
    config = {"thresholds": {"containment": 0.8}, "block_on": "regression", "regression": "warn"}
    baseline = project.suite([PASSING, HALF], f"def answer(prompt): return {on_main}", **config).run("--base")
    project.commit()
    result = project.suite([PASSING, HALF, *EASY], **config).run("--against", "HEAD", "--baseline", baseline.folder)
    assert len(result.run["weakenings"]) == code


def test_cheap_cases_dilute_a_cap(project):
    agent = "def answer(prompt): return {'output': prompt, 'cost_usd': 0.1 if 'hello' in prompt else 1}"
    project.suite([PASSING], agent, limits={"cost_usd": 0.5}).commit()
    result = project.suite([PASSING, *EASY], agent, limits={"cost_usd": 0.5}).run("--against", "HEAD")
    [found] = result.run["weakenings"]
    assert (result.code, found["old"], found["new"]) == (1, "$1.00 without it", "$0.2800 with it")


def test_an_addition_is_still_weighed_when_the_run_is_resumed(project):
    agent = "import os\ndef answer(prompt):\n    return os.environ['SHOP_KEY'] + prompt\n"
    config = {"thresholds": {"containment": 0.8}}
    project.suite([PASSING, HALF], agent, **config).commit()
    stopped = project.suite([PASSING, HALF, *EASY], agent, **config).run("--against", "HEAD")
    resumed = project.run("--resume", stopped.folder, env={"SHOP_KEY": ""})
    assert (stopped.code, [reason["kind"] for reason in resumed.run["reasons"]]) == (3, ["weakening"])


def test_a_lower_cost_cap_is_listed_only_if_it_keeps_a_doubt_from_being_settled(project):
    agent = "def answer(prompt):\n    return {'output': prompt, 'cost_usd': 1}\n"
    project.suite([PASSING, *EASY], agent, block_on="regression").commit()
    flags = ["--baseline", project.run("--base").folder, "--against", "HEAD"]
    assert project.suite([PASSING, *EASY], agent, block_on="regression", max_cost_usd=5).run(*flags).code == 0
    project.write("agent.py", agent.replace("prompt,", "prompt.replace('refund', ''),"))
    result = project.run(*flags)
    assert (result.code, [each["new"] for each in result.run["weakenings"]]) == (1, ["5.0"])
