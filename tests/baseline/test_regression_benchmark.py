"""The benchmark still runs, and can fail. Its figures come from running it in full."""

import asyncio
import runpy

import pytest

from evalgate.baseline import regression
from support.project import REPO


@pytest.mark.parametrize(
    ("odds", "missed"), [(10, None), (0.01, "blocked too often"), (1e300, "got through too often")]
)
def test_the_benchmark_notices_a_rule_that_is_too_eager_or_too_lax(monkeypatch, odds, missed):
    benchmark = runpy.run_path(str(REPO / "benchmarks" / "regression.py"))
    benchmark["REPEATS"][50] = (10, 3)
    monkeypatch.setattr(regression, "BLOCKING_ODDS", odds)
    rates = {change: asyncio.run(benchmark["simulate"]("lumpy", 50, 10, change)) for change in benchmark["CHANGES"]}
    targets = list(benchmark["missed_targets"]("lumpy", 50, 10, rates))
    assert missed in targets[0] if missed else not targets
