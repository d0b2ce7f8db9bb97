"""Whether the judge answers, and whether every model has a price."""

from collections.abc import Iterator, Mapping, Sequence

from evalgate.common.errors import EvalgateError
from evalgate.common.text import listing
from evalgate.doctor.finding import Finding
from evalgate.judge.judge import Judge
from evalgate.judge.question import Question
from evalgate.providers.prices import cost_usd
from evalgate.record.reply import Message, Usage
from evalgate.record.trial import Payment
from evalgate.suite.config import Config

_LONGEST_WAIT = 30.0
_EASY_QUESTION = Question(
    criterion="The reply names Oslo as the capital of Norway.",
    input=(Message("user", "What is the capital of Norway?"),),
    output=(Message("assistant", "The capital of Norway is Oslo."),),
)
_PROVIDERS = "docs/judge.md has a config for each provider."


async def examine_judge(config: Config, environ: Mapping[str, str]) -> Finding:
    name = config.judge.name(config.judge_model)
    settings = config.judge.model_copy(update={"timeout": min(config.judge.timeout, _LONGEST_WAIT)})
    try:
        async with (
            config.workers(environ) as workers,
            Judge(config.judge_model, settings, environ=environ, workers=workers, prices={}, cache_dir=None) as judge,
        ):
            ruling = await judge.ask(_EASY_QUESTION)
    except EvalgateError as error:
        return Finding("problem", str(error), _PROVIDERS)
    if ruling.error:
        return Finding("problem", f"{name} gave no verdict: {ruling.error}", _PROVIDERS)
    if ruling.score != 1:
        message = f"{name} said `{ruling.verdict}` to a reply that is plainly right: {ruling.explanation}"
        return Finding("warning", message, "Measure it with `evalgate calibrate`, or choose another `judge_model`.")
    return Finding("ok", f"{name} answered one question, and rightly.")


def examine_prices(config: Config, payments: Sequence[Payment], *, judged: bool, played: bool) -> Iterator[Finding]:
    """`payments` are the agent's. A model that reports no usage has no use for a price."""
    is_priced = {each.model: each.cost_usd is not None for each in payments if each.model and each.usage}
    asked = [config.judge_model] if judged else []
    if played:
        asked.append(config.user_model or config.judge_model)
    if isinstance(config.judge.provider, str):
        is_priced |= {model: cost_usd(model, Usage(1, 1), config.prices) is not None for model in asked}
    elif asked and config.max_cost_usd:
        yield Finding("problem", "Your own driver reports no cost, so `max_cost_usd` would stop the run.", "Remove it.")
    for model in (model for model, priced in is_priced.items() if not priced):
        advice = f"Under `prices`, write `{model}: {{input: 1, output: 5}}` with its dollars for a million tokens."
        yield Finding("problem" if config.max_cost_usd else "warning", f"The price of {model} is not known.", advice)
    if known := [model for model, priced in is_priced.items() if priced]:
        yield Finding("ok", f"The price of {listing(known, separator=' and of ')} is known.")
