"""`evalgate doctor` through the real command."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from evalgate.doctor.agent import EVIDENCE
from support.model_server import KEY, ModelServer, failure, verdict
from support.shop import edit, open_shop, order_case, think
from support.tool_model import ToolModel

AGENT = """
    def answer(prompt):
        open("calls", "a").write(prompt + " ")
        return {"output": prompt, "tool_calls": [], "usage": {"input_tokens": 9, "output_tokens": 1}, "model": MODEL}

    MODEL = "claude-sonnet-5-5"
"""
OPENAI = {"provider": "openai"}


def case(name, expect=None, **keys):
    return {"name": name, "run": {"prompt": name}, "expect": expect or {"contains": name}, **keys}


JUDGED = [case("one", {"judge": "Polite.", "gate": True}, trials=3), case("two")]


@pytest.fixture
def server(project):
    with ModelServer() as server:
        project.env |= server.env
        yield server


def problems(result):
    return re.findall("✗ (.*)", result.stdout)


def test_a_new_project_has_only_the_placeholder_to_mend(project):
    project.evalgate("init")
    result = project.evalgate("doctor")
    assert (result.code, ["is a placeholder" in each for each in problems(result)]) == (1, [True, True]), result.text
    assert "Agent: evals.sample_agent:answer\n" in result.stdout


def test_a_sound_suite_costs_one_call_of_each_kind_and_leaves_nothing(project, server):
    result = project.suite(JUDGED, AGENT, judge=OPENAI).evalgate("doctor")
    assert (result.code, result.text.startswith("Suite\n"), "[1/1]" in result.text, len(server.requests)) == (
        0,
        True,
        False,
        1,
    ), result.text
    assert ((project.path / "calls").read_text(), (project.path / ".evalgate").exists()) == ("one ", False)
    assert all(words in result.stdout for words in ("Every check can be used", "and rightly", "sonnet-5-5 is known"))


def test_a_case_can_be_named(project):
    assert "It answered `two`" in project.suite([case("one"), case("two")]).evalgate("doctor", "two").stdout


@pytest.mark.parametrize(
    ("source", "cases", "words"),
    [
        ("import absent_library", [case("one")], "No module named 'absent_library'"),
        ("def answer(prompt):\n    raise KeyError('k')", [case("one")], "It gave no answer to `one`"),
        (AGENT, [case("one"), case("two", {"python": "checks:absent"})], "`checks:absent`"),
        (
            "def answer(prompt):\n    return prompt",
            [case("one"), case("two", {"no_tools": True})],
            "`no_tools` will be",
        ),
    ],
)
def test_a_fault_of_the_agent_s_is_named_and_the_rest_is_still_examined(project, source, cases, words):
    result = project.suite(cases, source).evalgate("doctor")
    assert (result.code, [words in each for each in problems(result)]) == (1, [True]), result.text
    assert "No workflow runs" in result.stdout


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (failure(401, f"{KEY} is not valid"), 1, "key was rejected"),
        ("Looks fine.", 1, "one JSON object"),
        (verdict("fail"), 0, "plainly right"),
    ],
)
def test_a_fault_of_the_judge_s_is_named(project, server, reply, code, words):
    server.respond = lambda _: reply
    result = project.suite(JUDGED, AGENT, judge=OPENAI).evalgate("doctor")
    assert (result.code, words in result.stdout, KEY in result.text) == (code, True, False), result.text


def test_a_missing_key_does_not_keep_the_agent_from_being_tried(project):
    result = project.suite(JUDGED, AGENT).evalgate("doctor")
    assert ("It answered" in result.stdout, "ANTHROPIC_API_KEY is not set" in problems(result)[0]) == (True, True)


@pytest.mark.parametrize(("config", "code"), [({}, 0), ({"max_cost_usd": 5}, 1)])
def test_an_unknown_price_is_a_problem_only_under_a_cost_limit(project, server, config, code):
    source = AGENT.replace("claude-sonnet-5-5", "house-agent")
    result = project.suite(JUDGED, source, judge=OPENAI, judge_model="house-judge", **config).evalgate("doctor")
    assert (result.code, re.findall("The price of (.*) is not", result.stdout)) == (
        code,
        ["house-agent", "house-judge"],
    )


def test_files_that_watch_leaves_out_are_listed(project):
    for name in ("prompts/used.md", "prompts/unused.md", "style.md"):
        project.write(name, "one")
    project.write("wording.py", "def text():\n    return open('prompts/used.md').read()\n")
    source = "import wording\n\ndef answer(prompt):\n    return open('style.md').read() + wording.text()\n"
    [problem] = problems(project.suite([case("one")], source, watch="style.md").evalgate("doctor"))
    assert problem.startswith("The agent's code names prompts/used.md, where")
    assert not problems(project.suite([case("one")], source, watch=["style.md", "prompts/"]).evalgate("doctor"))


def test_the_checks_that_it_calls_unusable_are_those_that_a_bare_reply_leaves_unknown(project, server):
    values = {
        **dict.fromkeys(["tools_used", "tools_not_used", "context_contains", "contains", "not_matches", "judge"], "a"),
        **dict.fromkeys(["no_tools", "grounded", "faithful", "relevant"], True),
        **dict.fromkeys(["max_tool_calls", "max_tokens", "max_cost_usd", "max_seconds"], 9),
        "tool_order": ["a", "b"],
        "max_total": {"name": "a", "arg": "n", "limit": 1},
    }
    cases = [case(key, {key: value}) for key, value in values.items()]
    cases.append(case("extra", {"no_extra_calls": True, "tools_used": "a"}))
    project.write("runs.jsonl", "".join(f'{{"case": "{each["name"]}", "output": "It is 5."}}\n' for each in cases))
    result = project.suite(cases, agent={"transcripts": "runs.jsonl"}, judge=OPENAI).run()
    unknown = {
        check["check"] for each in result.cases.values() for check in each["checks"] if check["status"] == "unknown"
    }
    assert unknown == {key for each in EVIDENCE for key in each.checks}, result.text


@pytest.mark.parametrize(
    ("traffic", "addition", "requests", "words"),
    [
        ("replay", "''", 2, "so replay will work"),
        ("observe", "''", 2, "so replay will work"),
        ("replay", "'T' + str(__import__('random').randrange(10**12))", 4, "add `volatile: ['\\bT\\d+\\b']`"),
        ("replay", "str(__import__('datetime').date.today())", 2, "so replay will work for `order_7`"),
    ],
)
def test_it_tells_whether_replay_will_work(project, traffic, addition, requests, words):
    open_shop(project, [order_case(7)], traffic=traffic)
    edit(project, "shop.py", "SYSTEM = ", f"SYSTEM = {addition} + ' ' + ")
    with ToolModel(think) as model:
        result = project.evalgate("doctor", env=model.env)
    assert (result.code, len(model.requests), words in result.stdout) == (0, requests, True), result.text
    assert "It made 2 model calls, which gave its tool calls and usage." in result.stdout


@pytest.mark.parametrize(
    ("form", "place"),
    [("%Y%m%d", "Be brief."), ("%Y%m%d_%H%M", "shipped"), ("%Y%m%d%H%M", "shipped"), ("%Y%m%dT%H%M", "Be brief.")],
)
def test_a_clock_in_compact_digits_gets_a_volatile_line_that_works(project, form, place):
    today, later = ({"NOW": (datetime.now(UTC) + timedelta(hours=hours)).strftime(form)} for hours in (0, 49))
    open_shop(project, [order_case(7)])
    edit(project, "shop.py", f'{place}"', f'{place} See log_" + __import__("os").environ["NOW"]')
    with ToolModel(think) as model:
        text = project.evalgate("doctor", env=model.env | today).stdout
        assert ("will work" in text, f'holds "{today["NOW"]}"' in text) == (False, True), text
        [line] = re.findall("`(volatile: .*)`", text)
        edit(project, "evalgate.yaml", '"traffic"', f'{line}, "traffic"')
        assert "replay will work" in project.evalgate("doctor", env=model.env | today).stdout
        main = project.run("--base", env=model.env | today)
        fork = project.run("--baseline", main.folder, env=model.keyless_env | later)
    assert (fork.code, fork.trials[0]["traffic"]["source"]) == (0, "replayed"), fork.text


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"object"', '"object", "title": __import__("time").strftime("%Y%m%d")', "give it a fixed value"),
        ("Be brief.", "Policy 20200103_0415.", "replay will work"),
    ],
    ids=["in a tool", "of another day"],
)
def test_no_volatile_line_is_given_where_it_would_not_help(project, old, new, words):
    edit(open_shop(project, [order_case(7)]), "shop.py", old, new)
    with ToolModel(think) as model:
        text = project.evalgate("doctor", env=model.env).stdout
    assert (words in text, "volatile" in text) == (True, False), text


def test_it_speaks_only_for_the_cases_that_it_tried(project):
    open_shop(project, [order_case(1), order_case(2, "refund")])
    edit(project, "shop.py", "has no refund", "has the refund R{__import__('random').randrange(10**12)}")
    with ToolModel(think) as model:
        one, every = (project.evalgate("doctor", *flags, env=model.env).stdout for flags in ([], ["--all"]))
    assert ("will work for `order_1`." in one, "`evalgate doctor --all` also tries the other 1 case" in one) == (
        True,
        True,
    )
    assert "Replay ends early in `refund_2`. The result of `find_refund` changed" in every


def test_it_names_the_key_that_the_agent_used_and_the_workflow_does_not_give(project):
    project.evalgate("init", "--action", "acme/evalgate@v1")
    with ToolModel(think) as model:
        env = {name: value for name, value in model.env.items() if name.startswith("OPENAI")}
        result = open_shop(project, [order_case(7)]).evalgate("doctor", env=env)
    assert "the step is not given OPENAI_API_KEY" in result.stdout, result.text


def test_it_says_when_no_model_call_is_seen(project):
    assert "Nothing can be replayed" in project.suite([case("one")], traffic="replay").evalgate("doctor").stdout
