"""The benchmark still runs, and can fail. Its figures come from running it in full."""

import runpy

import pytest

from support.project import REPO


@pytest.fixture
def benchmark():
    return runpy.run_path(str(REPO / "benchmarks" / "regression.py"))


def missed(benchmark, agent):
    cell = benchmark["Cell"](agent, 50, 10)
    return list(benchmark["missed_targets"](cell, benchmark["simulate"](cell, 2)))


def test_the_targets_are_met(benchmark):
    assert not missed(benchmark, "mature")


def test_it_notices_a_gate_that_blocks_an_unchanged_agent(benchmark):
    benchmark["CHANGES"]["unchanged"] = benchmark["CHANGES"]["3 broken"]
    assert "an unchanged agent was blocked too often" in missed(benchmark, "lumpy")


def test_it_notices_a_break_that_gets_through(benchmark):
    benchmark["CHANGES"]["3 broken"] = benchmark["CHANGES"]["unchanged"]
    assert missed(benchmark, "lumpy") == ["3 broken got through too often"]
