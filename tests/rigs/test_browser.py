"""The report, the dashboard and the comparison in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from evalgate.record.reply import Attachment, Message, Reply, ToolCall, Turn
from evalgate.record.run import Baseline, CaseHistory, Notice, Reason, Weakening
from evalgate.record.trial import Ruling
from evalgate.reports import html
from support.pages import serving
from support.past_runs import case, run, store, trial, write

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser):
    """Any script error, or anything that the page's own policy blocks, fails the test."""
    page = browser.new_page()
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(error))
    page.on("console", lambda message: page.faults.append(message.text))
    yield page
    assert page.evaluate("window.ran") is None
    assert page.faults == []
    page.close()


@pytest.fixture
def open_report(page, tmp_path):
    def opened(record, trials=None, link=""):
        folder = write(record, tmp_path / "run", trials)
        html.write_report(record, folder)
        page.goto(folder.report_html.as_uri() + link)

    return opened


def test_filter_and_click_through_to_a_failing_case(page, open_report):
    open_report(run(1, [case("greet", "1"), case("refund", "0"), case("track", "0", tags=["smoke"]), case("bye", "E")]))
    rows = page.locator(".case > .clip:not(.why)")
    expect(rows).to_have_text(["bye", "refund", "track", "greet"])
    page.get_by_label("Status").select_option("fail")
    expect(rows).to_have_text(["refund", "track"])
    page.get_by_label("Tag").select_option("smoke")
    expect(rows).to_have_text(["track"])
    page.get_by_label("Tag").select_option(index=0)
    page.get_by_label("Search cases").fill("ABOUT tra")
    expect(page.get_by_role("status")).to_have_text("1 of 4 cases")
    rows.click()
    expect(page.locator(".check")).to_contain_text(['cases.yaml:7expected "refund"'])
    expect(page.locator(".step p")).to_have_text(["ask track", "about track"])
    assert page.url.endswith("#case=track")


def test_a_reason_links_to_its_cases_and_a_filter_keeps_links_alive(page, open_report):
    reason = Reason(kind="check", message="2 cases missed `a`: a (b), a.", cases=["a", "a (b)"])
    open_report(run(1, {"a": "0", "a (b)": "0", "zoo": "1"}, reasons=[reason]))
    expect(page.locator(".finding a")).to_have_text(["a (b)", "a"])
    for _ in range(2):
        page.locator(".finding a").first.click()
        expect(page.locator(".detail h2")).to_have_text("a (b)")
        page.get_by_label("Search cases").fill("zoo")
        expect(page.locator(".detail h2")).to_have_text("zoo")
        page.get_by_label("Search cases").clear()


def test_text_stays_text_everywhere(page, open_report):
    record = run(
        1,
        [case(MARKUP, "0", output=MARKUP, description=MARKUP, tags=[MARKUP])],
        {"branch": MARKUP},
        suite=MARKUP,
        notices=[Notice(message=MARKUP)],
        weakenings=[Weakening(message=MARKUP, old=MARKUP, new=None, file=MARKUP, line=1)],
    )
    open_report(record, [trial(MARKUP, "fail", MARKUP + "\u202e", log=MARKUP)])
    expect(page.locator(".step.agent p")).to_have_text(MARKUP + "\\u202e")
    expect(page.locator(".detail pre")).to_have_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_the_policy_stops_requests(page, open_report):
    open_report(run(1, {"a": "1"}))
    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate("() => { new Image().src = 'http://127.0.0.1:9/' }")
    page.faults.clear()


def test_a_conversation_in_full(page, open_report):
    calls = [ToolCall("lookup", {"id": 2**63 - 1}, "found"), ToolCall("refund", {}, "denied", "error", after=1)]
    reply = Reply("Sorry.", [Message("assistant", "One moment."), Message("assistant", "Sorry.")], calls)
    turn = Turn(Message("user", "See this.", (Attachment("box.png", "image/png", PIXEL),)), reply)
    ruling = Ruling(request={"criterion": "Is kind."}, verdict="fail", explanation="It is curt.")
    open_report(run(1, {"a": "0"}), [trial("a", "fail", turns=[turn], rulings=[ruling])])
    expect(page.locator(".step")).to_contain_text(
        ["See this.", f'lookup{{"id":{2**63 - 1}}}', "One moment.", "refund", "Sorry."]
    )
    expect(page.get_by_alt_text("box.png")).to_have_js_property("naturalWidth", 1)
    page.locator("summary", has_text="refund").click()
    expect(page.get_by_text("denied")).to_be_visible()
    page.get_by_text("The exact request").click()
    expect(page.locator(".ruling")).to_contain_text('It is curt.The exact request{\n  "criterion": "Is kind."')


def test_the_baselines_answer_is_a_diff(page, open_report):
    before = CaseHistory(fingerprint="", outcomes="111", output="Refund in 5 days.")
    open_report(run(1, [case("a", "0", output="Refund in 9 days.", baseline=before)], baseline=Baseline(id="r0")))
    expect(page.locator(".diff del, .diff ins")).to_have_text(["5", "9"])


def test_a_link_opens_its_case_and_trial(page, open_report):
    trials = [trial("a b&c", "pass", "first"), trial("a b&c", "fail", "second", 2), trial("z", "error")]
    open_report(run(1, {"z": "E", "a b&c": "10"}), trials, "#case=a+b%26c")
    expect(page.locator(".step.agent p")).to_have_text("second")
    page.get_by_role("link", name="Trial 1").click()
    page.reload()
    expect(page.locator(".step.agent p")).to_have_text("first")


def test_a_missing_transcript_is_said_to_be_missing(page, open_report):
    open_report(run(1, {"a": "0"}), [])
    expect(page.locator(".detail")).to_contain_text("This page lacks 1 transcript")
    expect(page.locator(".check")).to_contain_text('expected "refund"')


def test_by_keyboard_alone(page, open_report):
    open_report(run(1, {"one": "1", "two": "1", "twenty": "1"}))
    heading = page.locator(".detail h2")
    for keys, name in [("j", "two"), ("k", "one"), ("/ t w", "two"), ("ArrowDown", "twenty")]:
        for key in keys.split():
            page.keyboard.press(key)
        expect(heading).to_have_text(name)
    expect(page.get_by_label("Search cases")).to_have_value("tw")


def test_ten_thousand_cases_draw_one_page_of_rows(page, open_report):
    open_report(run(1, {f"case_{n}": "1" for n in range(10_000)}), link="#case=case_9999")
    expect(page.locator(".step.agent p")).to_have_text("about case_9999")
    expect(page.locator(".case")).to_have_count(200)
    page.get_by_role("button", name="9,800 earlier").click()
    expect(page.locator(".case[aria-current]")).to_have_text("case_9799")


def test_dark_and_narrow(page, open_report):
    open_report(run(1, [case("long" * 50, "0", output="wide" * 200)]))
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(background) != light
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_from_the_dashboard_to_the_failing_transcript(page, project, monkeypatch):
    monkeypatch.chdir(project.path)
    for number in range(30):
        outcomes = {"always": "1", "flaky": str(number % 2), MARKUP: str(int(number < 27))}
        store(run(number, outcomes, {"agent_model": "large" if number < 27 else "small"}))
    with serving(project) as address:
        page.goto(address)
        expect(page.locator("h1")).to_have_text("main is red, since c26")
        expect(page.locator(".grid .label")).to_have_text([MARKUP, "flaky", "always"])
        expect(page.locator(".pin")).to_have_attribute("title", "model large → small")
        expect(page.locator(".plot circle")).to_have_count(30)
        page.locator(".grid .mark.fail").first.click()
        expect(page.locator(".step.agent p")).to_have_text(f"about {MARKUP}")
        expect(page.locator(".facts")).to_contain_text("c27")

        page.go_back()
        page.get_by_label("Find cases").fill("script")
        page.keyboard.press("Enter")
        expect(page.locator(".grid .label")).to_have_text([MARKUP])
        page.locator(".grid .label a").focus()
        page.keyboard.press("ArrowRight")
        expect(page.locator(".grid .mark").first).to_be_focused()
        page.locator(".grid .label a").click()
        expect(page.locator(".facts")).to_contain_text("git log --oneline c26..c27")


def test_from_a_comparison_to_the_case_that_differs(page, project):
    agent = "def answer(prompt, params):\n    return {'output': params['word'], 'cost_usd': len(params['word'])}\n"
    cases = [{"name": "greets", "run": {"prompt": "hi"}, "expect": {"contains": "hello"}}]
    project.suite(cases, agent, variants={"kind": {"params": {"word": "hello"}}, MARKUP: {"params": {"word": "go"}}})
    page.goto((project.run(command="compare").folder / "comparison.html").as_uri())
    expect(page.locator(".point")).to_have_count(2)
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
    page.get_by_role("link", name="0/1").click()
    expect(page.locator(".step.agent p")).to_have_text("go")
