"""A weakening as the reports show it: old value beside new, on its line."""

from pydantic_core import to_jsonable_python

from evalgate.checks.base import Check
from evalgate.common.errors import Location
from evalgate.common.text import as_text, count
from evalgate.record.run import Weakening
from evalgate.suite.cases import AttachedFile
from evalgate.suite.folders import Folder


def weaker(message: str, old: object, new: object, where: Location, case: str | None = None) -> Weakening:
    before, now = (None if value is None else _shown(value) for value in (old, new))
    return Weakening(message=message, old=before, new=now, file=where.file, line=where.line, case=case)


def _shown(value: object) -> str:
    if isinstance(value, Check):
        modifiers = value.modifiers.model_dump(exclude_defaults=True)
        return ", ".join(f"{key}: {_shown(each)}" for key, each in {value.key: value.value, **modifiers}.items())
    if isinstance(value, list) and value and isinstance(value[0], AttachedFile):
        value = [f"{file.path.name} (sha256 {file.digest})" for file in value]
    if isinstance(value, Folder):
        value = f"{value.path.name} ({count(len(value.files), 'file')}, digest {value.digest})"
    return as_text(to_jsonable_python(value, exclude_none=True))
