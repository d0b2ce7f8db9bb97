import shlex

from playwright.sync_api import expect

from support.pages import MARKUP

AGENT = """
    def answer(prompt, params):
        if prompt == "39" and params.get("stumbles"):
            raise TimeoutError
        return {"output": prompt if int(prompt) < params["knows"] else "no idea", "cost_usd": params["price"]}
"""
CASES = [{"name": f"q{n}", "run": {"prompt": str(n)}, "expect": {"contains": str(n)}} for n in range(40)]
VARIANTS = {
    "large": {"params": {"knows": 40, "price": 0.01, "stumbles": True}},
    "small": {"params": {"knows": 40, "price": 0.001}},
    "twin": {"params": {"knows": 40, "price": 0.001}},
    MARKUP: {"params": {"knows": 10, "price": 0.0001}},
}


def test_from_the_recommendation_to_a_failing_case_and_its_command(page, project, inspect):
    compared = project.suite(CASES, AGENT, variants=VARIANTS).run(command="compare")
    page.goto((compared.folder / "comparison.html").as_uri())
    expect(page.locator("h1")).to_contain_text("small is the cheapest that is no worse")
    expect(page.get_by_role("img", name="against the cost").locator(".point")).to_have_count(4)
    inspect()
    page.set_viewport_size({"width": 390, "height": 900})
    expect(page.get_by_role("cell", name="$0.001").first).to_be_in_viewport()

    page.get_by_role("link", name="0/1").first.click()
    expect(page.locator(".step.agent p")).to_have_text("no idea")
    expect(page.locator("main")).not_to_contain_text("block")
    reproduced = project.evalgate(*shlex.split(page.locator(".command code").inner_text())[1:])
    assert (reproduced.code, "no idea" in reproduced.stdout) == (1, True)
    page.get_by_role("link", name="comparison").click()
    expect(page.locator("h1")).to_contain_text("small is the cheapest")
