"""`history --rebuild`: read every run folder into the history again."""

from dataclasses import dataclass, field
from pathlib import Path

from evalgate.common.errors import RunError
from evalgate.common.files import display
from evalgate.common.text import count
from evalgate.history.database import DATABASE, DamagedHistory, reading
from evalgate.history.queries import History
from evalgate.history.store import remember
from evalgate.record.folder import COMPARISONS_DIR, RUNS_DIR, RunFolder

NO_RUNS = "No runs found. `evalgate run` adds one, and `evalgate pull` fetches those on GitHub."


@dataclass
class Rebuilt:
    read: int = 0
    warnings: list[str] = field(default_factory=list)


def rebuild() -> Rebuilt:
    """A run whose folder has gone or cannot be read keeps the entry that it has."""
    rebuilt = Rebuilt()
    try:
        indexed = _indexed_folders()
    except DamagedHistory:
        indexed = set()
        rebuilt.warnings.append(_set_aside())
    found = {file.parent for file in [*RUNS_DIR.glob("*/run.json"), *COMPARISONS_DIR.glob("*/*/run.json")]}
    gone = {path for path in indexed if not RunFolder(path).run_json.exists()}
    for folder in map(RunFolder, sorted((found | indexed) - gone)):
        try:
            run = folder.read_run()
        except RunError as error:
            rebuilt.warnings.append(str(error))
        else:
            remember(run, folder)
            rebuilt.read += 1
    if gone:
        rebuilt.warnings.append(f"kept the results of {count(len(gone), 'run')} whose folder has gone")
    return rebuilt


def unread_folders_text(history: History) -> str | None:
    """Says so if finished runs are missing from the history, as they are after `history.db` was deleted."""
    others = {path.name for path in RUNS_DIR.glob("*")} - history.folder_names()
    unread = sum(RunFolder(RUNS_DIR / name).report_html.exists() for name in others)
    if not unread:
        return None
    return (
        f"{display(DATABASE)} lacks {count(unread, 'run')} of those in {display(RUNS_DIR)}. "
        "`evalgate history --rebuild` reads them again."
    )


def _indexed_folders() -> set[Path]:
    with reading() as database:
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise DamagedHistory
        return {Path(folder) for (folder,) in database.execute("SELECT folder FROM runs WHERE folder NOT NULL")}


def _set_aside() -> str:
    aside = DATABASE.replace(DATABASE.with_suffix(".damaged.db"))
    return (
        f"moved the damaged history to {display(aside)}; to bring back a run that was written with --out, "
        f"copy its folder into {display(RUNS_DIR)} and rebuild again"
    )
