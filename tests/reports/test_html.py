import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html as lxml_html

from evalgate.record.run import Metric, Reason
from evalgate.reports import html
from evalgate.reports.page import TEMPLATES
from support.pages import page_data, page_trials
from support.past_runs import case, run, trial, write

MARKUP = [
    "</script>",
    "<script>",
    "<!--",
    "-->",
    "</style>",
    "<img src=x onerror=x()>",
    "\\",
    '"',
    "\0",
    "\r",
    "\u2028",
]


def report(record, path, trials=None):
    folder = write(record, path, trials)
    html.write_report(record, folder)
    return folder.report_html.read_text(encoding="utf-8")


def elements(source):
    return [element.tag for element in lxml_html.fromstring(source).iter()]


@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=5), min_size=1).map("".join).filter(bool))
def test_any_text_arrives_whole_and_adds_no_element(tmp_path_factory, text):
    def with_text(words):
        record = run(1, [case(words, "0", output=words)], suite=words, reasons=[Reason(kind="check", message=words)])
        return report(record, tmp_path_factory.mktemp("run"))

    source = with_text(text)
    assert elements(source) == elements(with_text("plain"))
    assert page_data(source)["cases"][0]["name"] == page_trials(source)[0]["turns"][0]["steps"][1]["text"] == text


def test_the_page_forbids_the_network_and_refers_to_no_other_file(tmp_path):
    document = lxml_html.fromstring(report(run(1, {"a": "1"}), tmp_path))
    assert document.xpath("//meta[@http-equiv]/@content")[0].startswith("default-src 'none';")
    assert document.xpath("//@src | //@href") == ["data:,"]


@pytest.mark.parametrize("template", sorted(TEMPLATES.glob("*.[jc]s*")), ids=lambda path: path.name)
def test_no_template_can_end_its_own_element(template):
    assert not any(markup in template.read_text(encoding="utf-8").lower() for markup in ("</s", "<script", "<!--"))


@pytest.mark.parametrize(("score", "threshold", "limit"), [(199 / 250, 0.8, 0.8), (0.9999, None, 1)])
def test_a_score_that_blocks_never_reads_as_enough(tmp_path, score, threshold, limit):
    record = run(1, {"a": "0"}, metrics={"m": Metric(score=score, threshold=threshold, status="fail")})
    assert float(page_data(report(record, tmp_path))["metrics"][0]["score_text"]) < limit


def test_passing_transcripts_never_crowd_out_a_miss(tmp_path, monkeypatch):
    monkeypatch.setattr(html, "PASSING_BYTES", 2500)
    tricky = 'x","trial":1,"status":"pass"'
    trials = [*(trial(f"p{n}", output="x" * 800) for n in range(5)), trial(tricky, "fail", "x" * 5000)]
    kept = page_trials(report(run(1, {each.case: "1" for each in trials}), tmp_path, trials))
    assert [each["turns"][0]["steps"][0]["text"] for each in kept] == ["ask p0", "ask p1", f"ask {tricky}"]


def test_memory_does_not_grow_with_the_transcripts(tmp_path):
    record = run(1, {"a": "1"})
    folder = write(record, tmp_path, (trial("a", output="x" * 100_000, number=n) for n in range(250)))
    tracemalloc.start()
    html.write_report(record, folder)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8_000_000 < 25_000_000 < folder.report_html.stat().st_size


def test_passing_trials_past_the_first_never_crowd_out_a_miss(tmp_path, monkeypatch):
    monkeypatch.setattr(html, "PASSING_TRIALS", 1)
    record = run(1, {"first": "1", "second": "1", "missed": "0"})
    page = b"".join(html.render_report(record, write(record, tmp_path), None))
    assert [f"ask {name}".encode() in page for name in ("first", "second", "missed")] == [True, False, True]
