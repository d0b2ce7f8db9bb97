"""Reports of runs that the real command made against a baseline."""

from playwright.sync_api import expect

from support.model_server import ModelServer, verdict
from support.shop import edit, open_shop, order_case, think
from support.tool_model import ToolModel

AGENT = """
    import os

    def answer(prompt, case, trial, messages):
        changed = os.path.exists("changed")
        if changed and case == "crashes":
            raise KeyError("plan")
        if changed and case == "silent":
            return {"output": "", "tool_calls": [{"name": "refund", "args": {"amount": 5}}]}
        if case == "long":
            return "word " * 2000 + ("nine" if changed else "five")
        if case == "recovers":
            return f"Sorry, trial {trial}." if changed and trial == 1 else "Fine" + " again" * changed
        amount = 50 if changed and not messages else 5
        return {"output": "Fine", "tool_calls": [{"name": "refund", "args": {"amount": amount}}]}
"""
SINGLE = {"crashes": "Fine", "silent": "Fine", "long": "five", "recovers": "Fine"}
CASES = [
    *({"name": name, "run": {"prompt": f"ask {name}"}, "expect": {"contains": word}} for name, word in SINGLE.items()),
    {
        "name": "early",
        "turns": [{"run": {"prompt": "one"}}, {"run": {"prompt": "two"}}],
        "expect": {"tools_not_used": {"name": "refund", "args": {"amount": 50}}, "contains": "Fine"},
    },
]


def open_case(page, result, link):
    page.goto(f"{(result.folder / 'report.html').as_uri()}#case={link}")


def test_each_trial_stands_beside_the_baselines_own(page, project, inspect):
    baseline = project.suite(CASES, AGENT, retries=1).run("--base").folder
    project.write("changed", "")
    result = project.run("--baseline", baseline)
    detail, sides = page.locator(".detail"), page.locator(".pair .step p")

    open_case(page, result, "recovers&trial=2")
    expect(sides).to_have_text(["Fine", "Fine again"])
    expect(detail).to_contain_text("This extra trial was run")
    open_case(page, result, "silent")
    expect(sides).to_have_text(["Fine", "(empty)"])
    open_case(page, result, "long")
    expect(detail.locator("del, ins")).to_have_text(["five", "nine"])
    open_case(page, result, "crashes")
    expect(detail.locator(".step.user p").first).to_have_text("ask crashes")
    expect(detail.locator("header")).to_contain_text("3 of 3 in the baseline")
    page.get_by_text("Try 1, after which it was retried").press("Enter")
    expect(detail.locator("details pre.error")).to_contain_text("KeyError")
    open_case(page, result, "early")
    expect(detail).to_contain_text("first in turn 1")
    expect(detail.locator(".pair .call")).to_have_text(['refund{"amount": 5}', 'refund{"amount": 50}'])
    expect(detail.locator(".check.pass")).to_contain_text('contains: ["Fine"]')
    expect(page.get_by_role("group", name="Cost, tokens and time")).to_contain_text("median time")
    expect(page.locator(".card", has_text="Against the baseline")).to_contain_text("flaky recovers")
    inspect()


def test_each_of_several_verdicts_names_its_check_and_shows_its_prompt_as_written(page, project):
    checks = [{"judge": "It is polite.", "label": "tone"}, {"judge": "It is brief.", "label": "length"}]
    project.suite([{"name": "a", "run": {"prompt": "one\ntwo"}, "expect": checks}])
    with ModelServer() as server:
        server.respond = lambda request: (
            verdict("pass", "Kind.") if "polite" in request.text else verdict("fail", "Long.")
        )
        open_case(page, project.run(env=server.env), "a")
    expect(page.locator(".ruling", has_text="tone at evals/cases.yaml")).to_contain_text("pass: Kind.")
    length = page.locator(".ruling", has_text="length at evals/cases.yaml")
    expect(length).to_contain_text("fail: Long.")
    length.locator("summary").press("Enter")
    assert "one\ntwo" in length.locator("pre", has_text="Criterion: It is brief.").inner_text()


def test_what_changed_in_the_requests_and_what_was_replayed(page, project, inspect):
    open_shop(project, [order_case(7, "refund"), order_case(8)])
    with ToolModel(think) as model:
        baseline = project.run("--base", env=model.env).folder
        edit(project, "shop.py", "has no refund", "was refunded")
        result = project.run("--baseline", baseline, env=model.env)
    open_case(page, result, "order_8")
    expect(page.locator(".detail")).to_contain_text("The baseline's recording answered 2 of its 2 model calls.")
    expect(page.locator(".overview")).to_contain_text("Replayed 1 of 2 trials, and 1 more in part")
    changes = page.locator(".card", has_text="What changed in the requests")
    expect(changes.locator("ins")).to_contain_text("was refunded")
    changes.get_by_role("link", name="refund_7").click()
    expect(page.locator(".detail .request ins")).to_contain_text("was refunded")
    inspect()


def test_a_played_user(page, project):
    project.write("users.py", "def customer(messages):\n    return None if len(messages) > 2 else 'More?'\n")
    project.suite([{"name": "a", "user": {"python": "users:customer"}, "expect": {"contains": "More"}}])
    open_case(page, project.run(), "a")
    expect(page.locator(".step.user .who")).to_have_text(["played user"] * 2)
    expect(page.locator(".detail")).to_contain_text("ended after 2 turns: the user was done.")
