"""A provider's failure is never the agent's behaviour."""

import json
import sys

import pytest

from support.model_server import Raw, failure
from support.shop import edit, open_shop, order_case, tapes_of

COMMAND = {"command": [sys.executable, "-S", "agent.py"]}
GUARDED = {"not_contains": "rude"}
APOLOGISES = """
    import asyncio, by_hand, json, sys
    def answer(prompt):
        try:
            said = getattr(by_hand, prompt.split()[0])(prompt)
            return said if isinstance(said, str) else asyncio.run(said)
        except Exception as error:
            if hasattr(error, "read"): print(error.read(), file=sys.stderr)
            return "Sorry, try later."
    if __name__ == "__main__": print(answer(json.load(sys.stdin)["prompt"]))
"""
STREAM = {"content-type": "text/event-stream"}
CHUNK = "data: " + json.dumps({"object": "chat.completion.chunk", "choices": [{"delta": {"content": "It"}}]}) + "\n\n"
FAILURES = {  # each with whether it may pass
    "overloaded": (failure(529), True),
    "silent": (Raw(0), True),
    "misspelt": (failure(404, "No such model."), False),
    "no_credit": (failure(400, "Your credit balance is too low."), False),
    "no_quota": (failure(429, code="insufficient_quota"), False),
    "under_a_200": (Raw(body={"error": {"code": 502, "message": "Upstream error."}}), True),
    "in_a_stream": (Raw(body=CHUNK + 'data: {"error": {"type": "server_error"}}\n\n', headers=STREAM), True),
    "broken_off": (Raw(body=CHUNK, headers=STREAM), True),
}


@pytest.mark.parametrize(
    ("agent", "traffic", "loops"),
    [("agent:answer", "observe", ["on_urllib", "on_requests", "on_aiohttp"]), (COMMAND, "replay", ["on_urllib"])],
    ids=["python", "command"],
)
def test_a_failure_that_the_agent_hides_is_an_error(project, model, agent, traffic, loops):
    model.think = lambda chat: FAILURES[chat.prompt.split()[1]][0]
    expected = {f"{loop} {name}": may_pass for loop in loops for name, (_, may_pass) in FAILURES.items()}
    cases = [{"name": name, "run": {"prompt": name}, "expect": GUARDED} for name in expected]
    result = open_shop(project, cases, agent, APOLOGISES, traffic=traffic).run("--base", env=model.env)
    assert (result.code, set(result.statuses.values())) == (3, {"error"}), result.text
    assert {trial["case"]: trial.get("provider_failed", False) for trial in result.trials} == expected
    assert "raise the limit or add credit" in result.cases["on_urllib no_credit"]["error"]
    assert not any(exchange["response"] for tape in tapes_of(result) for exchange in tape["exchanges"])


def test_a_failure_in_a_thread_that_trials_share_is_an_error(project, model):
    model.think = lambda chat: failure(529)
    source = """
        import by_hand, threading
        both = threading.Barrier(2)
        def answer(prompt):
            both.wait()
            thread = threading.Thread(target=by_hand.on_urllib, args=[prompt])
            thread.start(), thread.join()
            return "Sorry."
    """
    cases = [order_case(number, expect=GUARDED) for number in (1, 2)]
    result = open_shop(project, cases, source=source, traffic="observe").run(env=model.env)
    assert set(result.statuses.values()) == {"error"}


@pytest.mark.parametrize("traffic", ["off", "observe"])
def test_a_try_says_whether_the_provider_failed(project, model, traffic):
    source = """
        import openai
        def answer(prompt, seen=set()):
            if prompt == "crashes" and prompt not in seen:
                seen.add(prompt)
                raise ConnectionError("the database is down")
            client = openai.OpenAI(max_retries=int(prompt == "retries"))
            return client.responses.create(model="gpt-4o-mini", input=prompt).output_text
    """
    first = {"overloaded": failure(529), "retries": failure(529), "no_quota": failure(429, "No credit balance.")}
    cases = [{"name": name, "run": {"prompt": name}, "expect": GUARDED} for name in (*first, "crashes")]
    model.think = lambda chat: first.pop(chat.prompt, "Fine.")
    result = open_shop(project, cases, source=source, traffic=traffic, retries=1).run(env=model.env)
    assert result.code == 0, result.text
    assert {
        trial["case"]: [each.get("provider_failed", False) for each in trial.get("earlier", [])]
        for trial in result.trials
    } == {"overloaded": [True], "retries": [], "no_quota": [False], "crashes": [False]}


@pytest.mark.parametrize("traffic", ["off", "observe"])
def test_a_model_agent_says_whether_the_provider_failed(project, model, traffic):
    model.think = lambda chat: failure(int(chat.prompt.split()[1]), retry_after=3600)
    cases = [order_case(status, expect=GUARDED) for status in (529, 422)]
    project.suite(cases, agent={"model": "gpt-4o-mini"}, traffic=traffic, judge={"provider": "openai"})
    trials = project.run(env=model.env).trials
    assert {each["case"]: each.get("provider_failed", False) for each in trials} == {
        "order_529": True,
        "order_422": False,
    }


def test_a_command_that_keeps_retrying_without_a_key_is_stopped(project, model):
    source = """
        import by_hand, json, sys, time
        def answer(prompt):
            for _ in range(600):
                try: return by_hand.on_urllib(prompt)
                except OSError: time.sleep(0.1)
            open("gave_up", "w")
        if __name__ == "__main__": print(answer(json.load(sys.stdin)["prompt"]))
    """
    main = open_shop(project, [order_case(1)], COMMAND, source).run("--base", env=model.env)
    edit(project, "shop.py", "Be brief.", "Be kind.")
    result = project.run("--baseline", main.folder, env=model.keyless_env)
    assert "a live call needs OPENAI_API_KEY" in result.cases["order_1"]["error"]
    assert not (project.path / "gave_up").exists()


FALLS_BACK = """
    import json, openai, sys
    def answer(prompt):
        client = openai.OpenAI(max_retries=1)
        for model in ("gpt-4o", "gpt-4o-mini"):
            try:
                return client.responses.create(model=model, input=prompt).output_text
            except (openai.RateLimitError, openai.InternalServerError, openai.APIConnectionError):
                pass
        return "Sorry."
    if __name__ == "__main__": print(answer(json.load(sys.stdin)["prompt"]))
"""


@pytest.mark.parametrize(
    "agent", ["agent:answer", {"command": [sys.executable, "agent.py"]}], ids=["python", "command"]
)
def test_a_fork_replays_a_fallback(project, model, agent):
    failures = {"limited": failure(429), "silent": Raw(0)}
    model.think = lambda chat: failures[chat.prompt] if chat.model == "gpt-4o" else "Fine."
    cases = [{"name": name, "run": {"prompt": name}, "expect": GUARDED} for name in failures]
    main = open_shop(project, cases, agent, FALLS_BACK).run(env=model.env)
    asked, flags = len(model.requests), ("--baseline", main.folder)
    fork = project.run(*flags, env=model.keyless_env)
    assert (main.code, fork.code, len(model.requests)) == (0, 0, asked), fork.text
    assert {case["origin"] for case in fork.cases.values()} == {"repeated"}
    if agent != "agent:answer":
        return

    model.think = lambda chat: "The first model is rude."
    assert project.run("limited", *flags, env=model.env).statuses == {"limited": "fail"}

    edit(project, "agent.py", '"gpt-4o-mini"', "")
    without_it = project.run(*flags, env=model.keyless_env)
    assert (without_it.code, set(without_it.statuses.values())) == (3, {"error"})
    assert "a live call needs OPENAI_API_KEY" in without_it.cases["limited"]["error"]


def test_a_command_whose_calls_go_unseen_is_told_which_variable_to_follow(project, model):
    source = f"""
        import os
        os.environ["OPENAI_BASE_URL"] = {model.env["OPENAI_BASE_URL"]!r}
        import by_hand
        print(by_hand.on_urllib("order 1"))
    """
    open_shop(project, [order_case(1, expect=GUARDED)], COMMAND, source)
    assert "from OPENAI_BASE_URL" in project.evalgate("doctor", env=model.env).text
    main = project.run("--base", env=model.env)
    assert (main.code, "No model call was seen" in main.text) == (0, True), main.text
    error = project.run("--baseline", main.folder, env=model.keyless_env).cases["order_1"]["error"]
    assert ("OPENAI_API_KEY" in error, "OPENAI_BASE_URL" in error, "Traceback" in error) == (True, True, False), error


def test_a_summary_does_not_end_by_announcing_what_it_leaves_out(project):
    result = open_shop(project, [order_case(1)], COMMAND, "raise SystemExit('no database')").run()
    assert "Cause: " in (line := next(each for each in result.text.splitlines() if "ended in an error" in each))
    assert line.endswith("exited with code 1")
