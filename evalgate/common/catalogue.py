"""A table of classes that are imported when they are first asked for."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import TypeVar

T = TypeVar("T")


class Catalogue(Mapping[str, T]):
    """Maps each key to a `module:Class` of one package, so that a run imports only the classes that its suite uses."""

    def __init__(self, package: str, names: Mapping[str, str]) -> None:
        self._package, self._names = package, names
        self._imported: dict[str, T] = {}

    def __getitem__(self, key: str) -> T:
        if key not in self._imported:
            self._imported[key] = resolve_name(f"{self._package}.{self._names[key]}")
        return self._imported[key]

    def __contains__(self, key: object) -> bool:
        return key in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
