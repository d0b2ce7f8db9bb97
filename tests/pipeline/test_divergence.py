"""What the short reports and `show` say of where a case left the baseline's conversation."""

import shutil

AGENT = """
    import os

    def answer(prompt, case, messages):
        changed = os.path.exists("changed")
        if case == "long":
            return "word " * 2000 + ("nine" if changed else "five")
        if case == "crashes" and changed and messages:
            raise KeyError("plan")
        return {"output": "Fine", "tool_calls": [{"name": "refund", "args": {"sum": 50 if changed else 5.0}}]}
"""
TURNS = [{"run": {"prompt": "one"}}, {"run": {"prompt": "two"}}]
CASES = [
    {"name": "long", "run": {"prompt": "hi"}, "expect": {"contains": "five"}},
    {"name": "early", "turns": TURNS, "expect": {"tools_not_used": {"name": "refund", "args": {"sum": 50}}}},
    {"name": "crashes", "turns": [{"run": {"prompt": "uno"}}, {"run": {"prompt": "dos"}}], "expect": {"contains": "F"}},
]


def test_the_first_turn_that_differs_outlives_the_baselines_folder_and_a_merge(project):
    baseline = project.suite(CASES, AGENT).run("--base").folder
    project.write("changed", "")
    shards = [project.run("--baseline", baseline, "--shard", f"{n}/2").folder for n in (1, 2)]
    shutil.rmtree(baseline)
    merged = project.run(*shards, command="merge")

    assert 'turn 1, baseline said: refund({"sum": 5.0})' in merged.stdout
    assert 'turn 1, now it says:   refund({"sum": 50})' in merged.stdout
    comment = (merged.folder / "summary.md").read_text()
    assert all(text in comment for text in ("did in turn 1", '\n-refund({"sum": 5.0})', '\n+refund({"sum": 50})'))
    assert [merged.cases["long"]["divergence"][side][-9:] for side in ("before", "now")] == ["word five", "word nine"]
    shown = project.evalgate("show", "crashes", "--run", merged.folder).stdout
    assert all(text in shown for text in ("│ dos", "KeyError", '- baseline\'s tool refund({"sum": 5.0})'))


def test_reruns_are_announced_briefly_and_shown_in_full_only_where_they_differ(project):
    baseline = project.suite(CASES[:1], "def answer(prompt): return 'five'").run("--base").folder
    project.write("agent.py", "def answer(prompt, trial): return 'six' if trial == 3 else 'nine'")
    assert project.run("--baseline", baseline).stderr.count("running more trials\n") == 1
    shown = project.evalgate("show", "long").stdout
    assert (shown.count('got "nine"'), shown.count('got "six"')) == (1, 1)
    assert "Rerun 2: fail, like trial 1\n\nRerun 3: fail\n" in shown
