"""A few pasts of the simulation. `benchmarks/life.py` lives through thousands."""

import sys
from dataclasses import replace

import pytest

from life.ablations import ABLATIONS
from life.ci import machine
from life.events import Event
from life.past import INNOCENT_IS_FREE, Past, Step, draw_past, live_through
from life.pull_requests import PullRequest
from life.stories import shrink, tell
from life.world import Case, Setup

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its workers are forked")


@pytest.fixture
def repository():
    with machine() as repository:
        yield repository


@pytest.mark.parametrize("seed", [3, 4, 5, 7, 10])
def test_no_verdict_is_wrong_but_by_chance(seed, repository):
    past = draw_past(seed)
    outcomes = live_through(past, repository)
    assert outcomes
    if broken := next((each for each in outcomes if not (each.kept or each.by_chance)), None):
        past, broken = shrink(past, broken, repository)
        pytest.fail(f"{tell(past, broken)}\n{broken.printed}")


def test_without_a_rule_it_finds_a_short_story(repository):
    rename = Event("rename", "plain", topic="parcel", flaky_topic="parcel", part="code", luck="1")
    tagged = replace(rename, change="nothing", course="tagged")
    setup = Setup((Case("parcel", tagged=True), Case("invoice")), traffic="replay", retries=2)
    past = Past(0, setup, (Step(rename, ()), Step(tagged, (PullRequest("readme", "parcel", from_fork=False),))))
    assert all(each.kept for each in live_through(past, repository))

    with ABLATIONS["carried-recordings"].taken_out():
        [broken] = (each for each in live_through(past, repository) if not each.kept)
        story = tell(*shrink(past, broken, repository))
    assert story.split("\n  ")[1:] == [
        "The agent raises when its provider fails. The config has traffic: replay, block_on: regression.",
        "The cases are parcel (tagged), invoice.",
        "Main has a first run.",
        "Main is run again; only the tagged cases are run.",
        "A pull request edits the README.",
        f"Expected: {INNOCENT_IS_FREE}. Came: exit 0 after 1 call.",
    ]


def readme_after_a_resumed_run(setup):
    resumed = Event("nothing", "resumed", topic="parcel", flaky_topic="parcel", part="code", luck="1")
    return Past(0, setup, (Step(resumed, (PullRequest("readme", "parcel", from_fork=False),)),))


def test_a_run_may_end_before_it_is_killed(repository):
    past = readme_after_a_resumed_run(Setup((Case("parcel"), Case("invoice"))))
    assert [each.kept for each in live_through(past, repository)] == [True]


def test_watch_reuses_a_conversation_that_was_killed_and_begun_again(repository):
    past = readme_after_a_resumed_run(Setup((Case("parcel"), Case("invoice")), played_user=True, watch="everything"))
    assert [each.came for each in live_through(past, repository)] == ["exit 0 after 0 calls"] * 2
