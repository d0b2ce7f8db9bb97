"""Whatever an agent, a judge or a case says, every report stays well-formed and inert."""

import io
import re
from contextlib import redirect_stdout

import cmarkgfm
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from lxml import etree, html

from evalgate.common.errors import Location, Problem
from evalgate.record.run import Baseline, CaseHistory, Notice, Weakening
from evalgate.reports import annotations, junit, markdown, terminal
from evalgate.reports.console import Console
from support.records import HOSTILE, case, check, decided

LINKS = markdown.Links(files="https://github.test/o/r/blob/abc")
OUR_TAGS = re.compile("div|h2|h3|p|strong|code|pre|ul|li|table|thead|tbody|tr|th|td|a|hr|sub|details|summary")
many = settings(max_examples=200)


def run_saying(text):
    past = CaseHistory(fingerprint="", outcomes="1111", output=f"{text}.")
    return decided(
        case(
            f"a{text}",
            check("fail", metric=f"m{text}", message=text, label=text, file=f"f{text}"),
            baseline=past,
            outcomes="0",
        ),
        case("b", check("unknown", message=text), error=f"e{text}", output=text),
        case("c", check("fail", message=text, soft=True)),
        suite=f"s{text}",
        faults=[f"f{text}"],
        warnings=[Notice(message=text)],
        weakenings=[Weakening(message=text, old=text, new=text, file=f"f{text}", line=1)],
        baseline=Baseline(id=f"i{text}", branch=text),
    )


def problems_saying(text):
    return [Problem(f"p{text}", Location(f"f{text}")), Problem(f"p{text}")]


@many
@given(HOSTILE)
def test_junit(text):
    text += "\ud800"
    assert len(etree.fromstring(junit.render(run_saying(text))).findall(".//testcase")) == 5
    assert len(etree.fromstring(junit.render_problems(problems_saying(text))).findall(".//error")) == 2


@many
@given(HOSTILE)
def test_markdown(text):
    report = markdown.render(run_saying(text), LINKS, markdown.COMMENT_BYTES)
    page = rendered(report)
    assert [len(row) for row in page.iter("tr")] == [5, 5, 5]
    assert [len(page.findall(f".//{tag}")) for tag in ("h2", "h3", "hr", "details")] == [1, 3, 1, 2]
    assert page[-1].findtext("sub") is not None
    rendered(markdown.render_problems(text, problems_saying(text), LINKS))


def rendered(text):
    page = html.fragment_fromstring(cmarkgfm.github_flavored_markdown_to_html(text, Options.CMARK_OPT_UNSAFE), "div")
    assert all(OUR_TAGS.fullmatch(element.tag) for element in page.iter())
    assert all(link.get("href").startswith(LINKS.files) for link in page.iter("a"))
    outside_code = "".join(page.xpath(".//text()[not(ancestor::code)]"))
    assert not re.search(r"@|#\d|\$|(?<!\w)GH-\d", outside_code)
    return page


@many
@given(HOSTILE)
def test_terminal(text):
    with redirect_stdout(io.StringIO()) as screen:
        terminal.print_report(run_saying(text), "folder", Console())
        terminal.print_problems(problems_saying(text), Console())
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]|##\[|^\s*::", screen.getvalue(), re.MULTILINE)


@many
@given(HOSTILE)
def test_workflow_commands(text):
    for command in annotations.render(run_saying(text)) + annotations.render_problems(problems_saying(text), "."):
        assert re.fullmatch(
            r"::(error|warning|notice) (file=[^,:\r\n]+,line=\d+,)?title=[^,:\r\n]+::[^\r\n\x1b]*", command
        )
        assert "##[" not in command
