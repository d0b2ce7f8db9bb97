"""`evalgate compare` and `--variant`: the same cases under several variants."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from pydantic_core import to_json

from evalgate.common.errors import RunError, UsageError
from evalgate.common.files import display, state_dir
from evalgate.common.text import quote, suggest
from evalgate.gate.verdict import Exit
from evalgate.pipeline.conditions import new_id
from evalgate.pipeline.execution import noting_signals
from evalgate.pipeline.options import Finished, Outputs, RunOptions
from evalgate.pipeline.prepare import prepare
from evalgate.pipeline.publish import store, write_file
from evalgate.pipeline.run import run_trials
from evalgate.record.folder import COMPARISONS_DIR
from evalgate.record.run import Run
from evalgate.reports.comparison import compare
from evalgate.reports.comparison_views import print_comparison, render_comparison
from evalgate.reports.console import Console, print_json
from evalgate.suite.config import ChosenVariant, expand, load_config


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


def compare_variants(options: RunOptions, environ: Mapping[str, str]) -> int:
    """Returns the exit code, which misses never change."""
    variants = variants_to_compare(options.config, environ)
    out = options.outputs.out or _new_folder()
    page, data = out / "comparison.html", out / "comparison.json"
    for stale in (page, data):
        stale.unlink(missing_ok=True)

    runs: dict[str, Run] = {}
    reports = []
    for number, variant in enumerate(variants, start=1):
        name = variant.name
        Console(stderr=True).print((f"Running {number} of {len(variants)}: {name}", "dim"))
        finished = _run(name, replace(options, variant=variant, outputs=Outputs(out=out / str(number))), environ)
        runs[name] = finished.run
        reports.append(finished.folder.report_html.relative_to(out).as_posix())
    if len({tuple((case.name, case.fingerprint) for case in run.cases) for run in runs.values()}) > 1:
        raise RunError("the cases were edited while the variants ran, so they cannot be compared; run it again")

    comparison = compare(runs)
    write_file(page, b"".join(render_comparison(comparison, reports)))
    write_file(data, to_json(comparison) + b"\n")
    print_comparison(comparison, display(page), Console(stderr=options.outputs.json))
    if options.outputs.json:
        print_json(data.read_bytes())
    return Exit.ERROR if any(run.verdict == "error" for run in runs.values()) else Exit.PASS


def _new_folder() -> Path:
    state_dir()
    return COMPARISONS_DIR / new_id(datetime.now(UTC))


def _run(name: str, options: RunOptions, environ: Mapping[str, str]) -> Finished:
    """What stops one run stops the comparison, so that no more is spent on it."""
    prepared = prepare(options, environ)
    with noting_signals(prepared.run):
        finished = run_trials(prepared, environ)
        store(finished)
    if finished.run.interrupted:
        raise KeyboardInterrupt
    if finished.run.faults:
        raise RunError(f"the variant `{name}` could not run: " + "\n".join(finished.run.faults))
    return finished
