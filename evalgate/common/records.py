"""The decorator for the many classes that only hold data."""

from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """`@dataclass(slots=True, kw_only=True)`, but quicker to start, as all share one `__eq__` and `__repr__`."""
    for name, value in {"__eq__": _equals, "__repr__": _repr, "__doc__": cls.__doc__ or cls.__name__}.items():
        setattr(cls, name, value)
    return dataclass(slots=True, kw_only=True, eq=False, repr=False)(cls)


def _values(instance: Any) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}


def _equals(one: object, other: object) -> bool:
    return type(one) is type(other) and _values(one) == _values(other)


def _repr(instance: object) -> str:
    return f"{type(instance).__name__}({', '.join(f'{name}={value!r}' for name, value in _values(instance).items())})"
