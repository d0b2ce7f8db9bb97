"""`summary.md`, the job summary and the pull request comment.

In view are why it is blocked, what changed, what the agent does differently and what to do. The rest is folded.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote as quote_url

from evalgate.common.diffs import excerpt, line_by_line
from evalgate.common.errors import Problem
from evalgate.common.text import count, listing, score_text, shorten, shorten_middle
from evalgate.record.calls import ToolChange
from evalgate.record.run import CaseResult, Notice, Run
from evalgate.record.traffic import RequestChange
from evalgate.reports import conduct, reasons, shared_errors, standing, traffic, wording
from evalgate.reports.markup import Page, block, cell, code, folded, prose

COMMENT_BYTES = 59_000
SUMMARY_BYTES = 1_000_000

_ICONS = {"pass": "✅", "fail": "❌", "error": "⚠️", "unknown": "❔", "skipped": "➖", "partial": "⏳"}  # noqa: RUF001
_OPEN_CASES = 3  # the rest are folded away
_CHECKS_SHOWN = 6
_DIFF_SHARE = 0.15  # of the room, for one diff in full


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


def render(run: Run, links: Links, limit: int) -> str:
    """What is in view takes its room first, so that nothing which is folded can crowd it out."""
    page, footer, groups = Page(limit), _footer(run, links), standing.groups(run)
    page.room -= len(footer.encode())
    page.add(f"## {_ICONS[run.verdict]} evalgate: {prose(wording.headline(run))}\n\n**{wording.tally(run)}**")
    blocking = shared_errors.grouped(run, (case for case in (*groups.worse, *groups.blocking) if case.blocking))
    in_view, rest = blocking[:_OPEN_CASES], [case for group in blocking[_OPEN_CASES:] for case in group]
    _add_why(page, run, in_view, links)
    _add_changes(page, run, links)
    _add_conduct(page, run, [group[0] for group in in_view], links)
    _add_remedies(page, run, [group[0] for group in blocking])
    _add_news(page, run)
    _add_figures(page, run)
    _add_folded_cases(page, "Also blocking", rest, run, links, 0.6)
    tolerated = [case for case in groups.worse if not case.blocking]
    _add_folded_cases(page, "Worse, but not blocking", tolerated, run, links, 0.5)
    _add_folded_cases(page, "Undecided", groups.undecided, run, links, 0.4)
    _add_folded_cases(page, "Misses that do not block", groups.other, run, links, 0.5)
    _add_folded_cases(page, "Flaky or already failing", groups.as_before, run, links, 1)
    page.add(footer)
    return str(page)


def _add_why(page: Page, run: Run, in_view: Sequence[list[CaseResult]], links: Links) -> None:
    if not run.reasons:
        return
    only_reports = run.policy.base or (run.policy.report_only and run.verdict == "fail")
    page.add("\n### Why it failed\n" if only_reports else "\n### Why it is blocked\n")
    shown = {case.name for group in in_view for case in group}
    told = reasons.told_once(run, (case.name for case in wording.troubled(run) if case.blocking), with_remedies=False)
    texts = reasons.joined(
        reasons.without_cause(text) if reason.cases and reason.cases[0] in shown else text
        for reason, text in zip(run.reasons, told, strict=True)
    )
    bullets = (_bullet(text).removeprefix("- " if len(texts) == 1 else "") for text in texts)
    page.fill(bullets, len(texts), "reason", 0.2)
    page.fill((_case(run, group, links) for group in in_view), len(in_view), "case", 0.5)
    if _weakening_blocks(run):
        page.fill(_weakenings(run, links), len(run.weakenings), "weakening", 0.3)


def _weakening_blocks(run: Run) -> bool:
    return any(reason.kind == "weakening" for reason in run.reasons)


def _add_changes(page: Page, run: Run, links: Links) -> None:
    """Where cases block, a change that none of them met is folded."""
    changes, blocked = traffic.changes(run), {case.name for case in run.cases if case.blocking}
    weakenings = [] if _weakening_blocks(run) else run.weakenings
    if changes or weakenings:
        page.add("\n### What changed")
    met = [each for each in changes if not blocked.isdisjoint(each.cases)]
    others = [each for each in changes if blocked.isdisjoint(each.cases)]
    in_view, rest = (met, others) if blocked else (others, [])
    in_view, rest = in_view[: traffic.CHANGES_SHOWN], in_view[traffic.CHANGES_SHOWN :] + rest
    room = int(page.room * _DIFF_SHARE)
    page.fill((_change(run, each, room) for each in in_view), len(in_view), "change", 0.6)
    if rest:
        summary = count(len(rest), "more change" if in_view else "change")
        with page.fold(summary + (" that no blocked case met" if blocked and len(rest) == len(others) else "")):
            page.fill((_change(run, each, room) for each in rest), len(rest), "change", 0.4)
    if weakenings:
        page.fill(_weakenings(run, links), len(weakenings), "weakening", 0.3)


def _add_conduct(page: Page, run: Run, cases: Sequence[CaseResult], links: Links) -> None:
    compared = [text for case in cases if not case.error and (text := _divergence(run, case, named=len(cases) > 1))]
    if run.tool_changes or compared:
        page.add(f"\n### {conduct.TITLE}\n")
    shown = run.tool_changes[: conduct.SHOWN]
    page.fill((_tool_change(run, each, links) for each in shown), len(run.tool_changes), "change", 0.25)
    page.fill(compared, len(compared), "case", 0.3)


def _add_remedies(page: Page, run: Run, cases: Sequence[CaseResult]) -> None:
    steps = [_bullet(step) for step in reasons.remedies(run)]
    if cases:
        steps.append(f"- To see it for yourself: {code(wording.reproduce_some(run, cases))}")
    if steps:
        page.add("\n### What to do\n")
        page.fill(steps, len(steps), "step", 0.5)


def _add_news(page: Page, run: Run) -> None:
    """What got better, and the warnings. A green run also says here what it replayed and how sure it is."""
    names = wording.changes(run)
    lines = [f"**{change.capitalize()}:** {_names(names[change])}" for change in ("fixed", "new") if change in names]
    lines += [] if run.reasons else _notes(run)
    lines += [_notice(notice) for notice in run.notices if notice.level == "warning"]
    page.fill((f"\n{line}" for line in lines), len(lines), "notice", 0.4)


def _notes(run: Run) -> list[str]:
    notes = [*traffic.traffic_notes(run), standing.certainty(run)]
    return [" ".join(prose(shorten(note, 1000)) for note in notes if note)] if any(notes) else []


def _notice(notice: Notice) -> str:
    return f"**{notice.level.capitalize()}:** {prose(shorten(notice.message, 1000))}"


def _add_folded_cases(
    page: Page, title: str, cases: Sequence[CaseResult], run: Run, links: Links, share: float
) -> None:
    if groups := shared_errors.grouped(run, cases):
        with page.fold(f"{title}: {count(len(cases), 'case')}"):
            blocks = (_case(run, group, links) + _more_of(run, group[0]) for group in groups)
            page.fill(blocks, len(groups), "case", share)


def _add_figures(page: Page, run: Run) -> None:
    notices = [_notice(notice) for notice in run.notices if notice.level != "warning"]
    lines, rows = [*(_notes(run) if run.reasons else ()), *notices], standing.usage_rows(run)
    parts = [title for title, held in (("scores", run.metrics), ("cost and time", rows), ("notes", lines)) if held]
    if not parts:
        return
    with page.fold(", ".join(parts).capitalize()):
        if run.metrics:
            page.add(_table_head(["Metric", "Score", "Threshold", *(["Baseline"] if run.baseline else []), "Cases"]))
            page.fill(_metric_rows(run), len(run.metrics), "metric", 0.3)
        _add_usage(page, run, rows)
        page.fill((f"\n{line}" for line in lines), len(lines), "notice", 0.4)


def _add_usage(page: Page, run: Run, rows: Sequence[standing.UsageRow]) -> None:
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


def _names(names: Sequence[str], limit: int = 8) -> str:
    return listing([code(name) for name in names], limit)


def render_problems(suite: str, problems: Sequence[Problem], links: Links, directory: str = ".") -> str:
    page = Page(COMMENT_BYTES)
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


def _case(run: Run, group: list[CaseResult], links: Links) -> str:
    """One case, and those that share its error."""
    case, *others = group
    directory = run.conditions.directory
    notes = "; ".join(wording.case_notes(run, case))
    icon = _ICONS["skipped" if not case.blocking else "fail" if case.status == "pass" else case.status]
    parts = [f"{icon} **{code(case.name)}**" + (f" · {prose(shorten(notes, 400))}" if notes else "")]
    if case.error:
        error = shared_errors.without_remedy(case) if case.blocking else shared_errors.text(case)
        parts[0] += f" · {links.place(directory, case.file, case.line)}"
        parts.append(block(shorten_middle(error, 1200)))
    if others:
        parts.append(f"The same in {_names([each.name for each in others], 5)}.")
    if wordings := [shorten(each, 300) for each in shared_errors.other_wordings(group)]:
        parts.append(folded("Where its words differ", block(listing(wordings, 8, "\n"))).lstrip())
    found = wording.findings(case)
    for check in found[:_CHECKS_SHOWN]:
        heading = (
            f"{code(shorten(wording.check_title(check), 200))} at {links.place(directory, check.file, check.line)}"
        )
        parts.append(f"{heading}\n{block(shorten_middle(check.message, 1200))}")
    if len(found) > _CHECKS_SHOWN:
        parts.append(f"… and {count(len(found) - _CHECKS_SHOWN, 'more check')}.")
    return "\n" + "\n\n".join(parts)


def _more_of(run: Run, case: CaseResult) -> str:
    """What the sections below it say of a case that is in view."""
    return f"\n{_divergence(run, case)}\n\nRerun: {code(wording.reproduce(run, case))}"


def _divergence(run: Run, case: CaseResult, *, named: bool = False) -> str:
    found = wording.divergence(case)
    if found is None or (case.error and not found.now):  # the error says why there is nothing
        return ""
    what = f"What {code(case.name) if named else 'it'} did" + (f" in turn {found.turn}" if found.turn else "")
    where = prose(run.baseline.where) if run.baseline else "before"
    diff = line_by_line(shorten(found.before, 600), shorten(found.now, 600))
    return f"\n{what} {where} (`-`) and now (`+`):\n{block(diff, 'diff')}"


def _change(run: Run, change: RequestChange, room: int) -> str:
    diff, note = change.difference.diff, traffic.varying_note(run, change)
    shown = excerpt(diff)
    parts = [f"\n{prose(traffic.change_heading(run, change))}", diff and block(shown, "diff"), note and prose(note)]
    lacks_an_edit = not {line for line in diff.split("\n") if not line.startswith(" ")} <= {*shown.split("\n")}
    if lacks_an_edit and len(diff.encode()) <= room:
        parts.append(folded("The whole diff", block(diff, "diff")).lstrip())
    elif lacks_an_edit:
        parts.append("`report.html` has the whole diff.")
    return "\n\n".join(filter(None, parts))


def _tool_change(run: Run, change: ToolChange, links: Links) -> str:
    """On GitHub the report is inside an artifact, which no link can reach into."""
    address = f"report.html{conduct.anchor(change)}"
    if home := links.artifact or links.workflow_run:
        transcript = f"[transcript]({home}) at {code(address)}"
    else:
        transcript = f"[transcript]({address})"
    names = f"{listing([code(name) for name in change.cases])}, and a " if len(change.cases) > 1 else "the "
    return f"- {prose(conduct.sentence(run, change))} See {names}{transcript}."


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
