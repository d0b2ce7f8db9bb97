import pytest
from playwright.sync_api import expect

from evalgate.record.reply import Attachment, Message, Reply, ToolCall, Turn
from evalgate.record.run import Baseline, CaseHistory, Notice, Reason, Weakening
from evalgate.reports import html
from support.pages import MARKUP
from support.past_runs import case, run, trial, write

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@pytest.fixture
def open_report(page, tmp_path):
    def opened(record, trials=None, link=""):
        folder = write(record, tmp_path / "run", trials)
        html.write_report(record, folder)
        page.goto(folder.report_html.as_uri() + link)

    return opened


def search_for(page, text):
    page.get_by_label("Search cases").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.press("Backspace")
    page.keyboard.type(text)


def test_filters_hold_through_reload_and_back(page, open_report):
    open_report(run(1, [case("greet", "1"), case("refund", "0"), case("track", "0", tags=["smoke"]), case("bye", "E")]))
    rows, status = page.locator(".case .name"), page.get_by_label("Status")
    expect(rows).to_have_text(["bye", "refund", "track", "greet"])
    status.select_option("fail")
    page.get_by_label("Tag").select_option("smoke")
    page.reload()
    expect(rows).to_have_text(["track"])
    page.go_back()
    expect(rows).to_have_text(["refund", "track"])
    expect(page.get_by_label("Tag")).to_have_value("")
    search_for(page, "ABOUT tra")
    expect(page.get_by_role("status")).to_have_text("1 of 4 cases")
    rows.click()
    page.reload()
    expect(status).to_have_value("fail")
    expect(page.get_by_label("Search cases")).to_have_value("ABOUT tra")
    expect(page.locator(".check")).to_contain_text(['cases.yaml:7expected "refund"'])
    expect(page.locator(".step p")).to_have_text(["ask track", "about track"])


def test_the_search_finds_a_tag_a_prompts_word_and_a_tool(page, open_report):
    asked = Turn(Message("user", "Wo ist meine GRÖSSE?"), Reply("Here.", tool_calls=[ToolCall("size_chart")]))
    trials = [trial("a"), trial("b", turns=[asked]), trial("smoke")]
    open_report(run(1, [case("a", "1", tags=["smoke"]), case("b", "1"), case("smoke", "1")]), trials)
    for text, found in (("#smoke", "a"), ("größe", "b"), ("size_chart", "b")):
        search_for(page, text)
        expect(page.locator(".case .name")).to_have_text([found])


def test_a_reason_links_to_its_cases_and_a_filter_keeps_links_alive(page, open_report):
    reason = Reason(kind="check", message="2 cases missed `a`: a (b), a.", cases=["a", "a (b)"])
    open_report(run(1, {"a": "0", "a (b)": "0", "zoo": "1"}, reasons=[reason]))
    expect(page.locator(".finding a")).to_have_text(["a (b)", "a"])
    for _ in range(2):
        page.locator(".finding a").first.click()
        expect(page.locator(".detail h2")).to_have_text("a (b)")
        search_for(page, "zoo")
        expect(page.locator(".detail h2")).to_have_text("zoo")


def test_text_stays_text_everywhere(page, open_report):
    record = run(
        1,
        [case(MARKUP, "0", output=MARKUP, description=MARKUP, tags=[MARKUP])],
        {"branch": MARKUP, "subject": MARKUP, "author": MARKUP, "repository": "javascript:window.ran=1//a/b"},
        suite=MARKUP,
        notices=[Notice(message=MARKUP)],
        weakenings=[Weakening(message=MARKUP, old=MARKUP, new=None, file=MARKUP, line=1)],
    )
    open_report(record, [trial(MARKUP, "fail", MARKUP + "\u202e", log=MARKUP)])
    expect(page.locator(".step.agent p")).to_have_text(MARKUP + "\\u202e")
    expect(page.locator(".detail pre")).to_have_text(MARKUP)
    expect(page.locator("img, .facts a")).to_have_count(0)


def test_the_policy_stops_requests(page, open_report):
    open_report(run(1, {"a": "1"}))
    blocked = """() => new Promise((done) => {
        addEventListener("securitypolicyviolation", (event) => done(event.effectiveDirective));
        fetch("http://127.0.0.1:9/").catch(() => {});
    })"""
    assert page.evaluate(blocked) == "connect-src"
    page.reload()
    page.faults.clear()


def test_a_conversation_in_full(page, open_report):
    arguments = {"id": 2**63 - 1, "share": 1.0}
    calls = [
        ToolCall("lookup", arguments, '{"price":1.10,"note":"a, {b}"}'),
        ToolCall("refund", {}, "denied", "error", after=1),
    ]
    reply = Reply("Sorry.", [Message("assistant", "One moment."), Message("assistant", "Sorry.")], calls)
    turn = Turn(Message("user", "See this.", (Attachment("box.png", "image/png", PIXEL),)), reply)
    open_report(run(1, {"a": "0"}), [trial("a", "fail", turns=[turn, Turn(Message("user", "Why?"), Reply(""))])])
    steps = [
        "See this.",
        f'lookup{{"id": {2**63 - 1}, "share": 1.0}}',
        "One moment.",
        "refund",
        "Sorry.",
        "Why?",
        "(empty)",
    ]
    expect(page.locator(".step")).to_contain_text(steps)
    expect(page.locator(".turn h4")).to_have_text(["Turn 1", "Turn 2"])
    expect(page.get_by_alt_text("box.png")).to_have_js_property("naturalWidth", 1)
    page.locator("summary", has_text="lookup").press("Enter")
    assert page.locator(".call pre").nth(1).inner_text() == '{\n  "price": 1.10,\n  "note": "a, {b}"\n}'


def test_without_the_baselines_transcripts_its_answer_is_a_diff(page, open_report):
    before = CaseHistory(fingerprint="", outcomes="111", output="Refund in 5 days.")
    open_report(run(1, [case("a", "0", output="Refund in 9 days.", baseline=before)], baseline=Baseline(id="r0")))
    expect(page.locator(".detail del, .detail ins")).to_have_text(["5", "9"])


def test_a_link_to_an_unknown_case_or_trial_says_so(page, open_report):
    for link, words in (("#case=gone", 'no case named "gone"'), ("#case=a&trial=7", "no trial 7")):
        open_report(run(1, {"a": "1"}), link=link)
        expect(page.locator(".detail")).to_contain_text(words)
        expect(page.locator(".step")).to_have_count(0)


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


def test_quick_presses_each_count(page, open_report):
    open_report(run(1, {f"case_{n}": "1" for n in range(40)}))
    for _ in range(10):
        page.keyboard.press("j")
    for _ in range(20):
        page.keyboard.down("j")
    page.keyboard.up("j")
    page.reload()
    expect(page.locator(".detail h2")).to_have_text("case_30")


def test_ten_thousand_cases_draw_one_page_of_rows_and_keep_the_last_miss(page, open_report):
    open_report(run(1, {f"case_{n}": str(int(n < 9999)) for n in range(10_000)}), link="#case=case_9998")
    expect(page.locator(".detail")).to_contain_text("This page lacks 1 transcript")
    expect(page.locator(".case")).to_have_count(200)
    page.get_by_role("link", name="9,800 earlier").click()
    expect(page.locator(".case[aria-current]")).to_have_text("case_9798")
    page.get_by_label("Status").select_option("fail")
    expect(page.locator(".step.agent p")).to_have_text("about case_9999")


def test_long_words_fit_any_width(page, open_report, inspect):
    open_report(run(1, [case("long" * 50, "0", output="wide" * 200)]))
    inspect()


def test_a_link_clicked_twice_and_a_key_both_bring_the_case_into_view(page, open_report):
    record = run(1, [case("a", "0"), case("b", "0")])
    record.reasons = [Reason(kind="check", message="It missed: a.", cases=["a"])]
    record.notices = [Notice(message="long " * 400)] * 3
    open_report(record)
    link, heading = page.locator(".finding a").first, page.locator(".detail h2")
    for act in (link.click, link.click, lambda: page.keyboard.press("j")):
        page.evaluate("scrollTo(0, 0)")
        expect(heading).not_to_be_in_viewport()
        act()
        expect(heading).to_be_in_viewport()


def test_a_search_says_what_it_could_not_read_and_reads_earlier_messages(page, open_report, inspect):
    first = trial("a")
    first.messages = [Message("user", "I have a lamp."), Message("assistant", MARKUP)]
    open_report(run(1, [case("a", "1"), case("b", "1")]), [first])
    search_for(page, "lamp")
    expect(page.locator(".case .name")).to_have_text(["a"])
    expect(page.locator(".given .step p").first).to_have_text("I have a lamp.")
    expect(page.locator(".unread")).to_contain_text("lacks the transcripts of 1 case")
    inspect()
