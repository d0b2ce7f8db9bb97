"""The config's `variants:`: the prompts, models or agents that `evalgate compare` sets side by side."""

from itertools import product
from math import prod
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from evalgate.agents import AnyAgent
from evalgate.common.masking import Masker
from evalgate.common.text import as_text, shorten
from evalgate.parsing.shapes import FreeForm, OneOrMore, Shape, Text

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


class ChosenVariant(NamedTuple):
    name: str
    settings: Variant
    compared: bool  # one of `compare`'s runs, which never gate


def expand(variants: Variants, masker: Masker) -> dict[str, Variant]:
    """Every matrix written out, each combination under a name of its own."""
    expanded: dict[str, Variant] = {}
    for name, variant in variants.items():
        for values in product(*variant.matrix.values()):
            chosen = dict(zip(variant.matrix, values, strict=True))
            label = " ".join([name, *(f"{key}={_brief(value, masker)}" for key, value in chosen.items())])
            while label in expanded:  # long values that start alike
                label += f" #{len(expanded) + 1}"
            expanded[label] = variant.model_copy(update={"params": variant.params | chosen, "matrix": {}})
    return expanded


def _brief(value: object, masker: Masker) -> str:
    return shorten(" ".join(masker.text(as_text(value)).split()), 40)
