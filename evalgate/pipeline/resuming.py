"""Whether a stopped run may be finished. One run must never hold the trials of two agents."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from evalgate.common.errors import RunError, UsageError
from evalgate.common.files import MAX_FILE_BYTES, display
from evalgate.common.project import folders_up_to_the_top
from evalgate.common.text import listing
from evalgate.pipeline.conditions import SOURCE, is_a_runs_file
from evalgate.record.folder import StoredRun
from evalgate.record.run import Conditions, Notice, Run
from evalgate.trials.watch import walk

_SETTINGS_FILE = re.compile(r"\.(txt|ya?ml|toml|ini|cfg|conf|jsonl?|xml|html|[ct]sv)$", re.IGNORECASE)
_READ_BY_LIBRARIES = re.compile(r"(^|_)(MODEL|DEPLOYMENT|TEMPERATURE|INSTRUCTIONS?)(_|$)|_PROMPT$", re.IGNORECASE)


def continue_from(source: StoredRun, run: Run, baseline: Run | None, root: Path) -> None:
    """Take over a run's selection and rules, so that finishing it can never be a way round them."""
    stored = source.run
    if stored.kind not in ("run", "failed"):
        raise UsageError(f"run {stored.id} was made by `{stored.kind}`, and only `run` can be resumed")
    if what := _what_changed(stored.conditions, run.conditions) or _what_git_misses(source, run, root):
        raise UsageError(f"{what} has changed since run {stored.id}, so its trials no longer count; run it afresh")
    if stored.traffic and stored.traffic.has_two_agents:
        raise RunError(f"run {stored.id} holds the trials of two agents; run it afresh")
    if stored.baseline and (baseline is None or baseline.id != stored.baseline.id):
        raise UsageError(
            f"run {stored.id} was compared with the baseline {stored.baseline.id}; pass it with --baseline"
        )
    run.warnings.append(
        Notice(message=f"This resumes run {stored.id}: the trials that it finished were not run again.")
    )
    run.kind, run.selection, run.live = stored.kind, stored.selection, stored.live or run.live
    run.weakenings, run.base_means, run.lowered_cap = stored.weakenings, stored.base_means, stored.lowered_cap
    run.abandoned_spend = stored.abandoned_spend
    given, run.policy = run.policy, replace(stored.policy)
    run.policy.also_accept(given.accept, given.accept_only)


def _what_changed(before: Conditions, now: Conditions) -> str | None:
    if before.suite_digest != now.suite_digest:
        return "the config or a case"
    if before.commit != now.commit:
        return "the commit"
    if changed := [part for part, digest in before.watched.items() if now.watched.get(part) != digest]:
        return f"what `watch` covers ({listing(changed)})"
    if before.sources_digest is None:  # it is known only whether there were edits
        edited = before.edited or now.edited
    else:
        edited = before.sources_digest != now.sources_digest
    return "an uncommitted file of the project" if edited else None


def _what_git_misses(source: StoredRun, run: Run, root: Path) -> str | None:
    """A prompt or a model may come from a variable, or from a file that git ignores."""
    before, now = source.run.conditions.variables, run.conditions.variables
    if not before:  # no trial is left to run, or an earlier release stored it
        return None
    top = folders_up_to_the_top(root.absolute())[-1]
    files = steering_files(top)
    changed = {name for name in before | now if before.get(name) != now.get(name)}
    if read := sorted({*filter(_READ_BY_LIBRARIES.search, changed), *_named_in(files, changed)}):
        return f"a variable that the agent may read ({listing(read)})"
    # What the agent wrote for itself is older than the run's own last write.
    stopped = max(file.stat().st_mtime for file in source.folder.files if file.exists())
    if written := [file for file in _untracked(files, top) if file.stat().st_ctime > stopped]:
        return f"a file that git does not track ({listing(sorted(map(display, written)))})"
    return None


def steering_files(top: Path) -> list[Path]:
    """The project's code, prompts, settings and data, whether git tracks them or not."""
    names = {file: str(file.relative_to(top)) for file in walk(top)}
    fitting = (file for file, name in names.items() if SOURCE.search(name) or _SETTINGS_FILE.search(name))
    return [file for file in fitting if not is_a_runs_file(file)]


def _named_in(files: Iterable[Path], variables: set[str]) -> Iterator[str]:
    """Settings libraries read `max_steps` from `MAX_STEPS`, but a single word in lower case is just a word."""
    for file in files if variables else ():
        with suppress(OSError), file.open(errors="replace") as text:
            words = set(re.findall(r"\w+", text.read(MAX_FILE_BYTES)))
            yield from (name for name in variables if name in words or ("_" in name and name.lower() in words))


def _untracked(files: Iterable[Path], top: Path) -> set[Path]:
    tracked = b""
    with suppress(OSError):
        tracked = subprocess.run(["git", "ls-files", "-z"], cwd=top, capture_output=True, check=False).stdout
    return set(files) - {top / name for name in os.fsdecode(tracked).split("\0")}
