"""The config's `variants:`: the prompts, models or agents that `evalgate compare` sets side by side."""

from itertools import product
from math import prod
from typing import Self

from pydantic import Field, model_validator

from evalgate.agents import AnyAgent
from evalgate.shapes import FreeForm, OneOrMore, Shape, Text
from evalgate.text import as_text, shorten

MAX_COMBINATIONS = 100


class Variant(Shape):
    """One way to run the cases, or with `matrix` one for each combination of its values."""

    params: dict[str, FreeForm] = Field(default_factory=dict)
    matrix: dict[str, OneOrMore[FreeForm]] = Field(default_factory=dict)
    agent: AnyAgent | None = None

    @model_validator(mode="after")
    def _sound_matrix(self) -> Self:
        if both := self.params.keys() & self.matrix.keys():
            raise ValueError(f"`{min(both)}` is in both `params` and `matrix`; keep one")
        if (size := prod(map(len, self.matrix.values()))) > MAX_COMBINATIONS:
            raise ValueError(f"expected at most {MAX_COMBINATIONS} combinations in `matrix`, got {size:,}")
        return self


Variants = dict[Text, Variant]


def expand(variants: Variants) -> list[tuple[str, Variant]]:
    """Each variant by name, in order, with every matrix written out."""
    expanded = []
    for name, variant in variants.items():
        for values in product(*variant.matrix.values()):
            chosen = dict(zip(variant.matrix, values, strict=True))
            label = " ".join([name, *(f"{key}={shorten(as_text(value), 40)}" for key, value in chosen.items())])
            expanded.append((label, variant.model_copy(update={"params": variant.params | chosen, "matrix": {}})))
    return expanded
