"""Which history a case inherits when the suite has been edited since the baseline."""

import pytest

JUDGE = "def judge(request): return {'explanation': 'x', 'verdict': 'pass'}"
CONFIG = {"judge": {"provider": {"python": "judge:judge"}}}


def case(name, prompt, **expect):
    return {"name": name, "run": {"prompt": prompt}, "expect": {"contains": prompt, **expect}}


@pytest.mark.parametrize(("model", "judged_history"), [("one", "111"), ("another", "")])
def test_history_follows_the_input_and_restarts_only_under_another_judge(project, model, judged_history):
    project.write("judge.py", JUDGE)
    before = [
        case("row_1", "a"),
        case("row_2", "b"),
        case("edited", "c"),
        case("plain", "d"),
        case("judged", "e", safe=True),
    ]
    baseline = project.suite(before, judge_model="one", **CONFIG).run("--base")
    assert baseline.run["conditions"]["judge_model"] == "judge:judge"
    after = [
        case("row_1", "new"),
        case("row_2", "a"),
        case("row_3", "b"),
        case("edited", "x"),
        case("plain", "d", safe=True),
        before[-1],
    ]
    cases = project.suite(after, judge_model=model, **CONFIG).run("--baseline", baseline.folder).cases
    inherited = {name: each["baseline"] and each["baseline"]["outcomes"] for name, each in cases.items()}
    assert inherited == {
        "row_1": None,
        "row_2": "111",
        "row_3": "111",
        "edited": None,
        "plain": "111",
        "judged": judged_history,
    }


def test_a_regression_that_accepting_would_not_clear_says_so_and_an_edited_tree_is_marked(project):
    project.suite([case(name, name) for name in "abcdef"]).commit()
    baseline = project.run("--base")
    project.write("agent.py", "def answer(prompt): return prompt.replace('a', 'x')")
    result = project.run("--baseline", baseline.folder)
    assert "if this is intended, edit a to expect the new behaviour." in result.stdout
    assert "--accept" not in result.stdout
    assert (baseline.run["conditions"]["edited"], result.run["conditions"]["edited"]) == (False, True)
    listed = project.evalgate("history").stdout.partition("\n\n")[0]
    assert listed.count(result.run["conditions"]["commit"][:7] + "+") == 1


def test_a_new_judge_keeps_the_histories_of_the_other_checks(project):
    project.write("judge.py", JUDGE)
    cases, config = [case(name, name, safe=True) for name in "abcdef"], {"thresholds": {"containment": 0.5}, **CONFIG}
    baseline = project.suite(cases, judge_model="one", **config).run("--base")
    project.suite(cases, "def answer(prompt): return prompt.replace('a', 'x')", judge_model="another", **config)
    result = project.run("--baseline", baseline.folder)
    assert (result.code, result.cases["a"]["change"]) == (1, "regressed")
