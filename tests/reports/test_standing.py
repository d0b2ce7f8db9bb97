"""The comment's order, and its words on how sure the verdict is."""

import re

import pytest

from evalgate.reports import annotations, markdown, standing
from support.chain import STEADY, Reply, main_with, play, steady_main

TEN = "1" * 10


def test_the_comment_goes_from_why_to_what_to_do_and_folds_the_rest():
    scripts = {"flaky": "01", "hopeless": "0", "mended": [Reply({"right": 1})], "broken": "0"}
    baseline = steady_main(flaky=TEN, hopeless="000", mended="000", broken=TEN)
    text = markdown.render(play(STEADY | scripts, baseline), markdown.Links(), markdown.COMMENT_BYTES)
    landmarks = re.findall(r"^### .*|^<details><summary>.*|`(?:flaky|hopeless|mended|broken)`", text, re.MULTILINE)
    assert landmarks == [
        "### Why it is blocked",
        "`broken`",
        "### What to do",
        "`mended`",
        "<details><summary>Scores, notes</summary>",
        "<details><summary>Flaky or already failing: 2 cases</summary>",
        "`flaky`",
        "`hopeless`",
    ]


def test_an_old_miss_that_blocks_is_neither_folded_away_nor_blamed_on_the_change():
    groups = standing.groups(play(STEADY | {"a": "0"}, steady_main(a="000"), thresholds={}))
    assert ([case.name for case in groups.blocking], groups.worse, groups.as_before) == (["a"], [], [])


@pytest.mark.parametrize(
    ("scripts", "words"),
    [
        (
            STEADY | {"a": [Reply({"right": 0}, cost_usd=0.25)]},
            "This is unlikely to be chance: the odds of a real change are over 1,000 to 1. "
            "To find out, evalgate ran 7 more trials of 1 case, for $1.75.",
        ),
        (STEADY, "No case regressed, and the odds are about 70 to 1 against the pass rate having fallen by a fifth."),
        ({"a": "1"}, "No case regressed, but these trials are too few to rule out that the pass rate fell by a fifth."),
    ],
)
def test_it_says_how_sure_it_is_and_what_it_bought(scripts, words):
    run = play(scripts, main_with(dict.fromkeys(scripts, TEN)))
    assert standing.certainty(run) == words


def test_an_old_miss_is_annotated_as_a_warning():
    run = play(STEADY | {"old": "0", "a": "0"}, steady_main(old="000", a=TEN), block_on="regression", thresholds={})
    levels = {line.split("title=")[1].split("%3A")[0]: line.split()[0] for line in annotations.render(run)}
    assert (levels["a"], levels["old"]) == ("::error", "::warning")
