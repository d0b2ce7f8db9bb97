"""`summary.md`, the job summary and the pull request comment. Each fits its size, and keeps text inert."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote as quote_url

from evalgate.common.errors import Problem
from evalgate.common.text import count, listing, printable, score_text, shorten, shorten_middle
from evalgate.record.calls import ToolChange
from evalgate.record.run import CaseResult, Run
from evalgate.record.traffic import RequestChange
from evalgate.reports import conduct, standing, traffic, wording

_WIDTH = 105
_TOKEN = re.compile(r"(?P<open>\(?)`(?P<code>[^`]{1,200})`(?P<close>[.,;:?)]*)(?!\S)|(?P<word>\S+)")
_PUNCTUATED = re.compile(r"(\(*)(.*?)([.,;:?)]{0,4})")
_HARMLESS = re.compile(r"(?!www\.|gh-\d)[\"']?(?:[^\W_]+(?:[.,'/-][^\W_]+)*%?)?[\"'.]?", re.IGNORECASE)


def _fence_for(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def code(text: str) -> str:
    """A code span on one line."""
    text = " ".join(printable(text).split()) or " "
    fence = _fence_for(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def block(text: str, language: str = "text") -> str:
    """A fenced block. Long lines are wrapped, as GitHub would hide their ends behind a scroll bar."""
    lines = printable(text).split("\n")
    text = "\n".join(textwrap.fill(line, _WIDTH, subsequent_indent="    ", break_on_hyphens=False) for line in lines)
    fence = _fence_for(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def prose(text: str) -> str:
    """A sentence on one line, with every word that Markdown or GitHub could act on set as code."""

    def tamed(token: re.Match[str]) -> str:
        if token["code"]:
            return token["open"] + code(token["code"]) + token["close"]
        parts = _PUNCTUATED.fullmatch(token["word"])
        assert parts
        return (
            token["word"]
            if _HARMLESS.fullmatch(parts[2]) and "www." not in parts[2].lower()
            else parts[1] + code(parts[2]) + parts[3]
        )

    return _TOKEN.sub(tamed, " ".join(printable(text).split()))


def cell(markdown: str) -> str:
    """In a table a pipe ends the cell, even inside a code span."""
    return markdown.replace("|", "\\|")


COMMENT_BYTES = 59_000
SUMMARY_BYTES = 1_000_000

_ICONS = {"pass": "✅", "fail": "❌", "error": "⚠️", "unknown": "❔", "skipped": "➖", "partial": "⏳"}  # noqa: RUF001
_OPEN_CASES = 5  # the rest are folded away
_ROOM_FOR_NOTES = 2500  # for headings, the table of usage, and saying what was left out


@dataclass(frozen=True)
class Links:
    """Where a reader can be sent. Away from GitHub there is nowhere."""

    files: str | None = None
    workflow_run: str | None = None
    artifact: str | None = None

    @classmethod
    def on_github(cls, environ: Mapping[str, str], artifact_url: str | None = None) -> Self:
        server, repository = environ.get("GITHUB_SERVER_URL"), environ.get("GITHUB_REPOSITORY")
        if not (server and repository):
            return cls(artifact=artifact_url)
        sha, run_id = environ.get("GITHUB_SHA"), environ.get("GITHUB_RUN_ID")
        home = f"{server}/{repository}"
        return cls(sha and f"{home}/blob/{sha}", run_id and f"{home}/actions/runs/{run_id}", artifact_url)

    def place(self, directory: str, file: str, line: int | None) -> str:
        path = wording.repository_path(directory, file)
        label = code(f"{path}:{line}")
        if not self.files or path.startswith(("..", "/")):
            return label
        plain = "?plain=1" if path.lower().endswith((".csv", ".tsv")) else ""  # a rendered table has no lines
        return f"[{label}]({self.files}/{quote_url(path, errors='replace')}{plain}#L{line})"


class _Page:
    """Collects blocks for as long as they fit."""

    def __init__(self, limit: int) -> None:
        self._blocks: list[str] = []
        self.room = limit - _ROOM_FOR_NOTES

    def add(self, text: str) -> None:
        self._blocks.append(text)
        self.room -= len(text.encode()) + 1

    def fill(self, blocks: Iterable[str], total: int, noun: str, share: float = 1) -> None:
        """Add blocks until they have used their share of the room, and count the rest."""
        floor, shown = self.room * (1 - share), 0
        for text in blocks:
            if self.room - len(text.encode()) - 1 < floor:
                break
            self.add(text)
            shown += 1
        if shown < total:
            self.add(
                f"\n… and {count(total - shown, f'more {noun}')}, left out for length. `report.html` has them all."
            )

    def __str__(self) -> str:
        return "\n".join(self._blocks) + "\n"


def render(run: Run, links: Links, limit: int) -> str:
    page, footer = _Page(limit), _footer(run, links)
    page.room -= len(footer.encode())
    page.add(f"## {_ICONS[run.verdict]} evalgate: {prose(wording.headline(run))}\n\n**{wording.tally(run)}**\n")
    page.fill((_bullet(reason.message) for reason in run.reasons), len(run.reasons), "reason", 0.25)
    if certainty := standing.certainty(run):
        page.add(f"\n{prose(certainty)}")
    if changes := traffic.changes(run):
        page.add("\n### What changed")
        page.fill((_change(run, each) for each in changes[: traffic.CHANGES_SHOWN]), len(changes), "change", 0.25)
    if run.tool_changes:
        page.add(f"\n### {conduct.TITLE}\n")
        shown = run.tool_changes[: conduct.SHOWN]
        page.fill((_tool_change(run, each, links) for each in shown), len(run.tool_changes), "change", 0.25)
    groups = standing.groups(run)
    if run.baseline:
        _add_cases(page, "### What this change made worse", groups.worse, run, links, 0.6)
        _add_cases(
            page, "### What else blocks" if groups.worse else "### What blocks", groups.blocking, run, links, 0.5
        )
    else:
        _add_cases(page, "### Cases", [case for case in wording.troubled(run) if case.blocking], run, links, 0.6)
    if run.weakenings:
        page.add("\n### Changes that weaken the suite")
        page.fill(_weakenings(run, links), len(run.weakenings), "weakening", 0.4)
    _add_cases(page, "### Undecided", groups.undecided, run, links, 0.3)
    names = wording.changes(run)
    if fixed := names.get("fixed"):
        page.add(f"\n### What this change made better\n\n**Fixed:** {_names(fixed)}")
    _add_figures(page, run)
    lines = [f"**New:** {_names(names['new'])}"] if "new" in names else []
    lines += [prose(shorten(note, 1000)) for note in traffic.traffic_notes(run)]
    lines += [f"**{notice.level.capitalize()}:** {prose(shorten(notice.message, 1000))}" for notice in run.notices]
    page.fill((f"\n{line}" for line in lines), len(lines), "notice", 0.5)
    _add_cases(page, "### Misses that do not block", groups.other, run, links, 0.5)
    if groups.as_before:
        summary = f"<details><summary>Flaky or already failing: {count(len(groups.as_before), 'case')}</summary>"
        _add_cases(page, summary, groups.as_before, run, links, 1)
        page.add("\n</details>")
    page.add(footer)
    return str(page)


def _add_cases(page: _Page, heading: str, cases: Sequence[CaseResult], run: Run, links: Links, share: float) -> None:
    if cases:
        page.add(f"\n{heading}")
        blocks = (_case(run, case, links, folded=n >= _OPEN_CASES or not case.blocking) for n, case in enumerate(cases))
        page.fill(blocks, len(cases), "case", share)


def _add_figures(page: _Page, run: Run) -> None:
    rows = standing.usage_rows(run)
    if run.metrics:
        page.add("\n### Scores, cost, tokens and time" if rows else "\n### Scores")
        page.add(_table_head(["Metric", "Score", "Threshold", *(["Baseline"] if run.baseline else []), "Cases"]))
        page.fill(_metric_rows(run), len(run.metrics), "metric", 0.4)
    if rows:
        columns = ["The agent, for a trial", "Now"]
        if run.baseline:
            columns += ["Baseline", "Change"]
        if run.policy.limits:
            columns.append("Limit")
        page.add(_table_head(columns))
        for row in rows:
            title = f"{_ICONS[row.status]} {row.title}" if row.limit else row.title
            cells = [title, row.now]
            if run.baseline:
                cells += [row.baseline, row.change]
            if run.policy.limits:
                cells.append(row.limit)
            page.add(f"| {' | '.join(cells)} |".replace("$", "\\$"))


def _table_head(columns: Sequence[str]) -> str:
    return f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|"


def _names(names: Sequence[str]) -> str:
    return listing([code(name) for name in names], 8)


def render_problems(suite: str, problems: Sequence[Problem], links: Links, directory: str = ".") -> str:
    page = _Page(COMMENT_BYTES)
    page.add(f"## {_ICONS['error']} evalgate: {prose(suite)} was not checked\n")
    bullets = (
        _bullet(message, f"{links.place(directory, where.file, where.line)}: " if where else "")
        for message, where in problems
    )
    page.fill(bullets, len(problems), "problem")
    if links.workflow_run:
        page.add(f"\n[Workflow run]({links.workflow_run})")
    return str(page)


def _bullet(message: str, prefix: str = "") -> str:
    first, _, rest = message.partition("\n")
    return f"- {prefix}{prose(shorten(first, 1000))}" + (f"\n\n{block(shorten_middle(rest, 2000))}\n" if rest else "")


def _metric_rows(run: Run) -> Iterator[str]:
    for name, metric in run.metrics.items():
        score = score_text(metric.score, metric.threshold)
        cells = [
            f"{_ICONS[metric.status]} {cell(code(shorten(name, 100)))}",
            f"**{score}**" if metric.status == "fail" else score,
            wording.threshold_text(metric),
            *([score_text(metric.baseline, metric.threshold)] if run.baseline else []),
            wording.metric_cases(metric),
        ]
        yield f"| {' | '.join(cells)} |"


def _weakenings(run: Run, links: Links) -> Iterator[str]:
    for each in run.weakenings:
        first, _, values = wording.weakening_text(each).partition("\n")
        place = links.place(run.conditions.directory, each.file, each.line)
        yield f"\n{place}: {prose(first)}" + (f"\n{block(values)}" if values else "")


def _case(run: Run, case: CaseResult, links: Links, *, folded: bool) -> str:
    directory = run.conditions.directory
    notes = "; ".join(wording.case_notes(run, case))
    icon = _ICONS["skipped" if not case.blocking else "fail" if case.status == "pass" else case.status]
    parts = [f"{icon} **{code(case.name)}**" + (f" · {prose(shorten(notes, 400))}" if notes else "")]
    if case.error:
        parts.append(f"{links.place(directory, case.file, case.line)}\n{block(shorten_middle(case.error, 1200))}")
    found = wording.findings(case)
    for check in found[:6]:
        heading = (
            f"{code(shorten(wording.check_title(check), 200))} at {links.place(directory, check.file, check.line)}"
        )
        parts.append(f"{heading}\n{block(shorten_middle(check.message, 1200))}")
    if len(found) > 6:
        parts.append(f"… and {count(len(found) - 6, 'more check')}.")
    if lines := wording.divergence_lines(case, 400):
        parts.append(block("\n".join(lines)))
    parts.append(f"Rerun: {code(wording.reproduce(run, case))}")
    if folded:
        parts[1:] = ["<details><summary>Details</summary>", *parts[1:], "</details>"]
    return "\n" + "\n\n".join(parts)


def _change(run: Run, change: RequestChange) -> str:
    diff, note = change.difference.diff, traffic.varying_note(run, change)
    parts = [f"\n{prose(traffic.change_heading(change))}", diff and block(diff, "diff"), note and prose(note)]
    return "\n\n".join(filter(None, parts))


def _tool_change(run: Run, change: ToolChange, links: Links) -> str:
    """On GitHub the report is inside an artifact, which no link can reach into."""
    address = f"report.html{conduct.anchor(change)}"
    if home := links.artifact or links.workflow_run:
        transcript = f"[transcript]({home}) at {code(address)}"
    else:
        transcript = f"[transcript]({address})"
    return (
        f"- {prose(conduct.sentence(run, change))} See {listing([code(name) for name in change.cases])} ({transcript})."
    )


def _footer(run: Run, links: Links) -> str:
    conditions = run.conditions
    facts = [f"commit {code(commit[:7])}"] if (commit := conditions.head or conditions.commit) else []
    if run.baseline:
        facts.append(f"baseline {code((run.baseline.commit or '')[:7] or run.baseline.id[:40])}")
    facts += [f"{run.seconds:.1f} s", *filter(None, [wording.spending(run).replace("$", "\\$")])]
    facts += [
        f"[{text}]({url})"
        for text, url in (("full report", links.artifact), ("workflow run", links.workflow_run))
        if url
    ]
    return f"\n---\n<sub>{' · '.join(facts)}</sub>"
