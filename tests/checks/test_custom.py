import pytest

from support.model_server import ModelServer, verdict

SCORERS = """
def yes(output): return output == "hello"
def no(output): return False
def graded(output): return 0.5, "half of it is there"
def mapped(output): return {"score": 1, "message": "fine"}
def fields(output, prompt, tool_calls, usage, inputs):
    return (prompt, tool_calls[0]["args"], usage, inputs) == ("hello", {"q": 1}, None, {"user": 7})
def forgot(output): pass
def too_high(output): return 7
def not_a_number(output): return float("nan")
def word(output): return "false"
def raises(output): raise KeyError("gone")
"""
AGENT = "def answer(prompt): return {'output': prompt, 'tool_calls': [{'name': 'find', 'args': {'q': 1}}]}"


def test_what_a_custom_check_may_take_and_return(project):
    expected = dict.fromkeys(["yes", "mapped", "fields"], "pass") | dict.fromkeys(["no", "graded"], "fail")
    expected |= dict.fromkeys(["forgot", "too_high", "not_a_number", "word", "raises"], "error")
    run = {"prompt": "hello", "inputs": {"user": 7}}
    project.write("scorers.py", SCORERS)
    project.suite([{"name": name, "run": run, "expect": {"python": f"scorers:{name}"}} for name in expected], AGENT)
    result = project.run()
    assert (result.code, result.statuses) == (3, expected)
    [graded] = result.cases["graded"]["checks"]
    assert (graded["metric"], graded["score"], graded["message"]) == ("custom", 0.5, "half of it is there")
    assert "KeyError" in result.cases["raises"]["checks"][0]["message"]


def test_a_scorer_that_does_not_import_stops_the_run_before_any_agent_call(project):
    project.suite([{"name": "a", "run": {"prompt": "x"}, "expect": {"python": "absent:check"}}])
    result = project.run()
    assert (result.code, result.trials) == (3, [])
    assert "absent" in result.run["reasons"][0]["message"]


def test_parameters_and_the_whole_conversation_are_handed_over(project):
    source = """
    def short(output, limit=100): return len(output) <= limit
    def history(conversation): return [each["content"] for each in conversation] == ["a", "a", "hello", "hello"]
    """
    checks = {
        "under": {"function": "scorers:short", "with": {"limit": 5}},
        "over": {"function": "scorers:short", "with": {"limit": 4}},
        "misspelt": {"function": "scorers:short", "with": {"limt": 4}},
        "history": "scorers:history",
    }
    turns = [{"run": {"prompt": "a"}}, {"run": {"prompt": "hello"}}]
    project.write("scorers.py", source)
    result = project.suite([{"name": n, "turns": turns, "expect": {"python": c}} for n, c in checks.items()]).run()
    assert result.statuses == {"under": "pass", "over": "fail", "misspelt": "error", "history": "pass"}
    [over] = result.cases["over"]["checks"]
    assert (over["label"], 'with {"limit": 4}' in over["message"]) == ("short", True)
    assert "has no parameter `limt`" in result.cases["misspelt"]["checks"][0]["message"]


JUDGING = """
import asyncio

def twice(output, judge): return judge("@pass@ one") + judge("@fail@ two") == 1
def refused(output, judge): return judge("@fail@")
def with_tools(output, judge): return judge("@pass@ tools", evidence="tools")
async def awaited(output, judge): return sum(await asyncio.gather(judge("@pass@ a"), judge("@fail@ b"))) == 1
async def unawaited(output, judge): return bool(judge("@fail@"))
def misused(output, judge): return judge("@pass@", gate=True)
def swallows(output, judge):
    for _ in range(2):
        try: judge("@broken@")
        except BaseException: pass
    return True
def own(output, judge=len): return judge(output) == 5
hidden = twice
"""


@pytest.fixture
def judge(project):
    def respond(request):
        word = request.text.split("@")[1]
        return "Fine." if word == "broken" else verdict(word, "It is curt.")

    project.write("scorers.py", JUDGING)
    with ModelServer(respond) as server:
        project.env |= server.env
        yield server


def judged(project, *names, **keys):
    cases = [{"name": n, "run": {"prompt": "hello"}, "expect": {"python": f"scorers:{n}", **keys}} for n in names]
    return project.suite(cases, AGENT, judge={"provider": "openai"}, judge_model="gpt-4o")


def test_a_check_that_names_the_judge_gets_it_and_fails_closed(project, judge):
    expected = dict.fromkeys(["twice", "with_tools", "awaited", "own"], "pass") | {"refused": "fail"}
    expected |= dict.fromkeys(["unawaited", "misused", "swallows", "hidden"], "error")
    result = judged(project, *expected).run()
    assert result.statuses == expected
    said = {name: case["checks"][0]["message"] for name, case in result.cases.items()}
    assert "It is curt." in said["refused"]
    assert "await judge" in said["unawaited"]
    assert "the judge gave no verdict" in said["swallows"]
    assert "add `judge: true`" in said["hidden"]
    assert all(("find(" in each.text) == ("@ tools" in each.text) for each in judge.requests)


def test_a_check_above_the_configs_folder_gets_the_judge(project, judge):
    judged(project, "refused").commit()
    (project.path / "service").mkdir()
    project.git("mv", "evalgate.yaml", "evals", "agent.py", "service")
    result = project.run("--config", "service/evalgate.yaml", env={"PYTHONPATH": str(project.path)})
    assert result.statuses == {"refused": "fail"}
    assert "It is curt." in result.cases["refused"]["checks"][0]["message"]


def test_its_verdicts_are_recorded_priced_and_cached(project, judge):
    first, second = judged(project, "twice").run(), project.run()
    assert [ruling["verdict"] for ruling in first.trials[0]["rulings"]] == ["pass", "fail"]
    assert first.cases["twice"]["judge_spend"]["cost_usd"] > 0
    assert (second.code, len(judge.requests)) == (0, 2)


def test_no_judge_leaves_it_out_unless_it_is_a_gate(project, judge):
    assert judged(project, "twice", "own").run("--no-judge").statuses == {"twice": "skipped", "own": "pass"}
    assert judged(project, "twice", "own", gate=True).run("--no-judge").code == 2
    assert judge.requests == []
