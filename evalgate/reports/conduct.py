"""What the agent does differently, in words."""

from urllib.parse import quote, urlencode

from evalgate.common.text import count, shorten
from evalgate.record.calls import SUCCEEDS, ToolChange
from evalgate.record.run import Run

TITLE = "What the agent does differently"
SHOWN = 10


def sentence(run: Run, change: ToolChange) -> str:
    """``Now calls `refund` in 4 cases; never in 30 trials on main.``"""
    assert run.baseline
    what = f"{'Now' if change.is_new else 'No longer'} calls `{shorten(change.tool, 100)}`"
    what += SUCCEEDS if change.succeeds else ""
    trials = count(change.trials_before, "trial")
    before = f"in {change.called_before:,} of {trials}" if change.called_before else f"never in {trials}"
    return f"{what} in {count(len(change.cases), 'case')}; {before} {run.baseline.where}."


def anchor(change: ToolChange) -> str:
    """Where `report.html` has a transcript that shows it."""
    return "#" + urlencode({"case": change.cases[0], "trial": change.trial}, quote_via=quote, errors="replace")
