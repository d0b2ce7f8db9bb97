"""The state of one loading: the files that were read, and every problem met on the way."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import ModelWrapValidatorHandler, ValidationError, model_validator

from evalgate.checks.base import Check
from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import decode, display
from evalgate.common.shapes import Shape, free_form
from evalgate.record.reply import Json
from evalgate.suite.document import Document, Places, cut_values, locate
from evalgate.suite.trees import Disk, Tree

if TYPE_CHECKING:
    from evalgate.suite.inputs import Folder

S = TypeVar("S", bound=Shape)

_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def digest(data: bytes | Json) -> str:
    encoded = data if isinstance(data, bytes) else _canonical(data).encode()
    return hashlib.sha256(encoded).hexdigest()[:16]


class Placed(Shape):
    """A shape that remembers the file and line of each of its keys."""

    __slots__ = ("places",)
    if TYPE_CHECKING:

        @property
        def places(self) -> Places: ...

    @model_validator(mode="wrap")
    @classmethod
    def _validate(cls, value: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Takes the place of `Shape._validate`, since a second wrapping validator would slow the loading."""
        try:
            shape = validate(value)
        except ValidationError as error:
            raise cls._explained(error) from None
        object.__setattr__(shape, "places", getattr(value, "places", None))
        return shape


class Source:
    """Validators get this as their context."""

    def __init__(self, tree: Tree, root: Path, *, drafting: bool = False) -> None:
        self.drafting = drafting  # a case may lack checks
        self.tree = tree
        self.root = root
        self.problems: list[Problem] = []
        self.ambiguities: list[Problem] = []  # what loads, but may leave out something that was meant
        self.digests: dict[Path, str] = {}
        self.case = Location("")  # the case that is being read
        self.row: Location | None = None  # and the dataset row that it is made from
        self.rules: list[Check] = []  # the config's `expect`
        self.folders: dict[str, Folder] = {}  # a dataset's cases often share one
        self._data: dict[str, Json] = {}

    def read(self, path: Path, where: Location | None = None) -> bytes:
        if not self.tree.exists(path):
            raise UsageError(f"cannot read {display(path)}: no such file (paths are relative to the config)", where)
        content = self.tree.read(path, where)
        self.digests[path] = digest(content.replace(b"\r\n", b"\n"))  # a Windows checkout is the same suite
        return content

    def text(self, path: Path, where: Location | None = None) -> str:
        return decode(self.read(path, where), display(path))

    def data(self, name: str) -> Json:
        """A JSON or YAML file that a check names."""
        if name not in self._data:
            path = self.root / name
            try:
                data = Document(self.text(path), display(path), self.problems).whole()
                self.ambiguities += cut_values(data, Location(display(path)))
                self._data[name] = free_form(data)
            except UsageError as error:
                raise ValueError(str(error)) from None
        return self._data[name]

    def shape(self, kind: type[S], data: Any, where: Location) -> S | None:
        """The data as that type; or None, with what is wrong added to `problems`."""
        try:
            return kind.model_validate(data, context=self)
        except ValidationError as error:
            for detail in error.errors():
                self.report_at(data, detail["loc"], detail["msg"], where)
            return None

    def report_at(self, data: Any, route: tuple[str | int, ...], message: str, start: Location) -> None:
        keys = [step for step in route if isinstance(step, str) and step != "[key]"]
        if keys and f"`{keys[-1]}`" not in message:
            message = f"`{keys[-1]}`: {message}"
        self.report(message, locate(data, route, start))

    def report(self, message: str, where: Location) -> None:
        self.problems.append(Problem(message, where))

    def finish(self) -> None:
        if isinstance(self.tree, Disk):  # a past revision cannot be mended, and is read as it was then
            said = {where[:2] for _, where in self.problems if where}
            self.problems += (each for each in self.ambiguities if not (each.where and each.where[:2] in said))
        if self.problems:
            in_order = sorted(dict.fromkeys(self.problems), key=lambda problem: problem.where or Location(""))
            raise UsageError(in_order)
