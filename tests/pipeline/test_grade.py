def cases(**checks):
    return [
        {"name": name, "run": {"prompt": f"I am {name}"}, "expect": {"contains": text}} for name, text in checks.items()
    ]


def test_grade_scores_stored_replies_with_today_s_checks_and_calls_no_agent(project):
    stored = project.suite(cases(a="absent", b="am b", c="am c"), trials=2).run()
    assert stored.code == 1

    project.suite(cases(a="am a", b="am b", new="x"), "raise SystemExit('the agent ran')")
    refused = project.run(stored.folder, command="grade")
    assert (refused.code, "has no reply for 1 case: new" in refused.stderr) == (2, True)
    graded = project.run(stored.folder, "a", "b", command="grade")
    assert (graded.code, graded.statuses, graded.cases["a"]["trials"]) == (0, {"a": "pass", "b": "pass"}, 2)
    assert "cannot be a baseline" in project.run("--baseline", graded.folder).stderr

    reworded = cases(a="am a", b="absent")
    reworded[0]["run"]["prompt"] = "Another question"
    graded = project.suite(reworded).run(stored.folder, command="grade")
    assert (graded.code, graded.statuses) == (3, {"a": "error", "b": "fail"})
    assert "input has changed" in graded.stdout


def test_a_run_of_some_cases_is_graded_on_those(project):
    stored = project.suite(cases(a="am a", b="absent")).run("a")
    assert project.run(stored.folder, command="grade").statuses == {"a": "pass"}


def test_a_stored_error_stays_an_error(project):
    stored = project.suite(cases(a="x"), "def answer(prompt): raise OSError('down')").run()
    graded = project.run(stored.folder / "run.json", command="grade")
    assert (graded.code, "OSError: down" in graded.cases["a"]["error"]) == (3, True)


def test_a_masked_reply_cannot_be_graded(project):
    leak = [{"name": "a", "run": {"prompt": "sk-live-0123456789"}, "expect": {"not_contains": "sk-live"}}]
    stored = project.suite(leak).run(env={"SHOP_TOKEN": "sk-live-0123456789"})
    assert (stored.code, project.run(stored.folder, command="grade").code) == (1, 3)


def test_a_gate_that_was_missed_in_a_further_trial_is_graded_too(project):
    case = {"name": "a", "run": {"prompt": "Hi"}, "expect": {"not_contains": "secret", "gate": True}}
    stored = project.suite([case], "def answer(prompt, trial): return 'secret' * (trial == 2) or 'Hi'").run("--base")
    graded = project.run(stored.folder, command="grade")
    assert (stored.code, graded.code, graded.cases["a"]["passed"]) == (1, 1, 1)
