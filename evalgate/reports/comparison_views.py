"""A comparison in the terminal and as a page. Both show the same table."""

from collections.abc import Iterator, Sequence

from evalgate.common.text import count
from evalgate.reports.comparison import Comparison, Finding, Gap, Standing
from evalgate.reports.console import Console, Piece, Style
from evalgate.reports.page import page

_CASES_SHOWN = 25
_HEADINGS = ["Variant", "Pass rate", "95% interval", "Cost", "Time", "Passes/$", "Passes/Mtok", "Against the first"]
_FINDINGS: dict[Finding, tuple[str, Style]] = {
    "better": ("better", "pass"),
    "worse": ("worse", "fail"),
    "noise": ("within noise", "dim"),
    "unknown": ("unsure, after errors", "error"),
}


def print_comparison(comparison: Comparison, page_path: str, console: Console) -> None:
    _print_disagreements(comparison, console)
    rows: list[list[Piece]] = [[(heading.lower(), "dim") for heading in ["", *_HEADINGS]]]
    for number, standing in enumerate(comparison.variants, start=1):
        *cells, difference = _cells(standing, comparison)
        style = _FINDINGS[standing.difference.finding][1] if standing.difference else "dim"
        rows.append([(str(number), "dim"), *cells, (difference, style)])
    console.table(rows)
    console.print()
    for warning in comparison.warnings:
        console.print(("warning: ", "warning"), warning)
    console.print((comparison.recommendation.headline, "bold"))
    for detail in comparison.recommendation.details:
        console.print("  ", detail)
    console.print((f"Cost and time are the agent's, for one trial. Report: {page_path}", "dim"))


def render_comparison(comparison: Comparison, reports: Sequence[str]) -> Iterator[bytes]:
    """`reports` are the links to each variant's own report."""
    rows = [_cells(standing, comparison) for standing in comparison.variants]
    return page("comparison", {"comparison": comparison, "headings": _HEADINGS, "rows": rows, "reports": reports})


def _print_disagreements(comparison: Comparison, console: Console) -> None:
    differing = comparison.differing
    console.print(f"The variants differ on {len(differing):,} of {count(comparison.cases, 'case')}.")
    if differing:
        rows: list[list[Piece]] = [["", *((str(number + 1), "dim") for number in range(len(comparison.variants)))]]
        for case in differing[:_CASES_SHOWN]:
            rows.append(
                [case.name, *((f"{cell.passed}/{cell.trials}", cell.status) for cell in case.variants.values())]
            )
        console.table(rows, indent=2)
    if left_out := len(differing[_CASES_SHOWN:]):
        console.print(f"  … and {left_out:,} more")
    console.print()


def _cells(standing: Standing, comparison: Comparison) -> list[str]:
    low, high = standing.interval
    efficiency = [
        "free" if standing.cost_usd == 0 else _amount(standing.passes_per_dollar),
        _amount(standing.passes_per_million_tokens),
    ]
    return [
        standing.name,
        _percent(standing.pass_rate),
        f"{_percent(low)} to {_percent(high)}",
        _amount(standing.cost_usd, "${}"),
        _amount(standing.seconds, "{} s"),
        # A cheap variant that mostly fails would top these columns.
        *(["-", "-"] if standing.name in comparison.recommendation.ruled_out else efficiency),
        _difference_text(standing.difference) if standing.difference else "",
    ]


def _difference_text(difference: Gap) -> str:
    value, low, high = (f"{share * 100:+.1f}".removesuffix(".0") for share in (difference.value, *difference.interval))
    return f"{value} points ({low} to {high}): {_FINDINGS[difference.finding][0]}"


def _percent(share: float) -> str:
    """Only all reads as 100%, and only none as 0%."""
    share = round(share, 9)
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def _amount(value: float | None, form: str = "{}") -> str:
    """To three figures, and never in scientific notation."""
    if value is None:
        return "unknown"
    return form.format(f"{float(f'{value:.3g}'):,.9f}".rstrip("0").rstrip("."))
