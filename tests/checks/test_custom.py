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
