import re
import shutil

from playwright.sync_api import expect

from evalgate.history.database import DATABASE
from support.github_runner import Runner
from support.pages import MARKUP
from support.past_runs import busy_history, run, store


def names(page):
    return page.locator(".grid .label")


def test_from_the_dashboard_to_the_failing_transcript_and_back(page, dashboard):
    for number in range(30):
        outcomes = {"always": "1", "flaky": str(number % 2), MARKUP: str(int(number < 27))}
        store(
            run(
                number,
                outcomes | {"flaky": "1"} if number == 26 else outcomes,
                {"agent_model": "large" if number < 27 else "small"},
            )
        )
    page.goto(dashboard)
    expect(page.locator("h1")).to_have_text("main is red, since c27")
    expect(names(page)).to_have_text([MARKUP, "flaky", "always"])
    expect(page.locator(".pin")).to_have_attribute("title", "model large → small")
    expect(page.get_by_role("group", name="Flakiest cases").locator("td")).to_have_text(
        ["flaky", "46.7% (14 of 30 trials)"]
    )
    names(page).locator("a").first.focus()
    for _ in range(28):
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator(".step.agent p")).to_have_text(f"about {MARKUP}")
    expect(page.locator(".facts")).to_contain_text("c27")
    page.go_back()
    names(page).locator("a").first.click()
    expect(page.locator(".facts")).to_contain_text("git log --oneline c26..c27")


def test_the_search_filters_as_one_types_and_lets_the_focus_go(page, dashboard):
    store(run(1, {"Возврат_денег": "1", "STRAẞE_prüfen": "0", "plain": "1", **{f"z{n}": "1" for n in range(300)}}))
    page.goto(dashboard)
    search = page.get_by_label("Find cases")
    for typed, found in (("z299", "z299"), ("возВРАТ", "Возврат_денег"), ("strasse_PRU", "STRAẞE_prüfen")):
        search.click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.type(typed)
        expect(names(page)).to_have_text([found])
    page.reload()
    expect(search).to_have_value("strasse_PRU")
    search.press("Tab")
    expect(names(page).locator("a")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("STRAẞE_prüfen")
    page.go_back()
    expect(search).to_have_value("strasse_PRU")
    expect(names(page)).to_have_text(["STRAẞE_prüfen"])


def test_the_view_is_in_the_address_and_every_link_home_keeps_it(page, dashboard):
    store(run(1, {"a": "0"}))
    store(run(2, {"a": "1"}, {"branch": "mend"}))
    store(run(3, {"b": "1"}, suite="billing"))
    page.goto(dashboard + "?suite=support")
    heading, branch = page.locator("h1"), page.get_by_label("Branch")
    branch.select_option("mend")
    expect(heading).to_have_text("mend is green")
    page.go_back()
    expect(heading).to_have_text("support: main is red")
    expect(branch).to_have_value("")
    page.go_forward()
    expect(branch).to_have_value("mend")
    for away, arrival in ((".grid .label a", "a"), (".grid .mark", "support passed")):
        page.locator(away).click()
        expect(heading).to_have_text(arrival)
        page.get_by_role("link", name="evalgate").click()
        expect(heading).to_have_text("mend is green")
    branch.select_option("*")
    expect(heading).to_have_text("support: main is red")
    expect(page.locator(".grid .mark")).to_have_count(2)


def test_a_second_suite_a_removed_case_and_commits_in_no_known_order(page, dashboard, inspect):
    store(run(1, {"a": "1"}, suite=MARKUP))
    store(run(2, {"a": "0"}, {"previous": None}, suite=MARKUP))
    store(run(3, {"b": "1", "gone": "0"}))
    store(run(4, {"b": "1"}))
    page.goto(dashboard)
    expect(page.locator("h1")).to_have_text("support: main is green")
    others = page.get_by_role("group", name="Other suites")
    expect(others.locator("td")).to_have_text([MARKUP, "main is red"])
    inspect()
    others.get_by_role("link").click()
    expect(page.locator(".facts")).to_contain_text("No commit is blamed")
    page.goto(dashboard + "case?name=gone")
    expect(page.locator(".verdict")).to_contain_text("Removed from the suite on main")


def test_an_older_page_says_as_of_when_and_keeps_the_search(page, dashboard):
    for number in range(42):
        store(run(number, {"a": str(int(number < 2)), "b": "1"}))
    page.goto(dashboard)
    expect(page.locator("h1")).to_have_text("main is red, since c2")
    page.get_by_label("Find cases").press("b")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("h1")).to_have_text("main was green, as of c1")
    expect(names(page)).to_have_text(["b"])


def test_a_page_that_cannot_be_shown_gives_the_cause_the_remedy_and_a_way_back(page, dashboard, inspect):
    store(run(1, {"a": "1"})).report_html.touch()
    shutil.rmtree(store(run(2, {"a": "1"})).path)
    for path, words in (("?branch=mian", "did you mean main?"), ("runs/r2", "evalgate pull"), ("nowhere", "no page")):
        page.goto(dashboard + path)
        expect(page.locator("main")).to_contain_text(words)
        page.get_by_role("link", name="Back to the dashboard").click()
        expect(page.locator("h1")).to_have_text("main is green")
    DATABASE.unlink()
    page.reload()
    expect(page.locator("main")).to_contain_text("evalgate history --rebuild")
    inspect()


def test_a_busy_history_reads_well_at_any_width(page, dashboard, inspect):
    busy_history(14)
    page.goto(dashboard + "?branch=*")
    expect(page.locator(".metric .label")).to_contain_text(
        ["Agent cost$", "Judge cost$", "Saved by replay", "Agent tokens", "Judge tokens", "Time"]
    )
    inspect()
    names(page).locator("a").first.click()
    expect(page.locator(".verdict")).to_contain_text("Failing on main since")
    inspect()


def test_runs_that_came_through_pull(page, dashboard, project, server, repo, tmp_path):
    def agent(says):
        return {"agent.py": f"def answer(prompt):\n    return {says!r}\n"}

    act = Runner(server, tmp_path)
    cases = "- {name: greets, run: {prompt: hi}, expect: {contains: hello}}"
    act(repo.push({"evalgate.yaml": "evals: {agent: 'agent:answer'}", "evals/cases.yaml": cases, **agent("hello you")}))
    broken = repo.push(agent("go away"))
    broken.payload["head_commit"] = {"message": "Be brief\n\nIt saves tokens.", "author": {"name": "Ada"}}
    act(broken)
    act(repo.open(agent("hello again"))[1])
    pulled = project.evalgate(
        "pull", "--repo", "acme/shop", env={"GITHUB_API_URL": server.url, "GH_TOKEN": server.token}
    )
    assert pulled.code == 0, pulled.text

    page.goto(dashboard)
    expect(page.locator("h1")).to_have_text(f"main is red, since {broken.sha[:7]}")
    first_bad = page.locator(".facts > div", has_text="First bad")
    expect(first_bad).to_contain_text("Be brief by Ada")
    expect(first_bad.locator("a").first).to_have_attribute("href", f"https://github.com/acme/shop/commit/{broken.sha}")
    page.get_by_label("Branch").select_option("topic-1")
    expect(page.get_by_role("link", name="#1")).to_have_attribute("href", re.compile("/acme/shop/pull/1$"))
    page.locator(".grid .mark").click()
    expect(page.locator(".pair .step p")).to_have_text(["go away", "hello again"])
