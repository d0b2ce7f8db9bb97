"""The config's variants, by the names that `compare` shows and `run --variant` takes."""

from collections.abc import Mapping
from pathlib import Path

from evalgate.common.errors import UsageError
from evalgate.common.text import quote, suggest
from evalgate.suite.config import load_config
from evalgate.suite.variants import ChosenVariant, expand


def variants_to_compare(config_path: Path | None, environ: Mapping[str, str]) -> list[ChosenVariant]:
    config = load_config(config_path)
    variants = expand(config.variants, config.masker(environ))
    if len(variants) < 2:
        example = "variants: {small: {params: {model: a}}, large: {params: {model: b}}}"
        message = f"expected at least two variants to compare, got {len(variants)}; write, for example, `{example}`"
        raise UsageError(message, config.where("variants"))
    return [ChosenVariant(name, settings, compared=True) for name, settings in variants.items()]


def choose_variant(name: str, config_path: Path | None, environ: Mapping[str, str]) -> ChosenVariant:
    config = load_config(config_path)
    variants = expand(config.variants, config.masker(environ))
    if name not in variants:
        message = f"there is no variant {quote(name, 100)}; {suggest(name, variants)}"
        raise UsageError(message, config.where("variants"))
    return ChosenVariant(name, variants[name], compared=False)
