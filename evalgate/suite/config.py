"""The `evals:` block."""

import re
from collections.abc import Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from evalgate.agents import AnyAgent
from evalgate.agents.python import PythonAgent
from evalgate.checks.calls import ToolName, names_tool
from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import decode, display
from evalgate.common.masking import Masker, find_secrets
from evalgate.common.secrets import find_env_files
from evalgate.common.shapes import (
    COMPARED_APART,
    HARMLESS,
    WEAKENS,
    WEAKER_IF_LENGTHENED,
    WEAKER_IF_LOWERED,
    WEAKER_IF_RAISED,
    WEAKER_IF_REWRITTEN,
    AnyNumberOf,
    Count,
    FreeForm,
    FunctionName,
    OnChange,
    OneOrMore,
    Positive,
    Regex,
    Shape,
    Share,
    Text,
    free_form,
    strictest_first,
)
from evalgate.common.text import as_text, nearest, quote, shorten
from evalgate.judge.settings import EmbeddingSettings, JudgeSettings
from evalgate.providers.prices import Price
from evalgate.record.run import BlockOn, Enforcement
from evalgate.suite.cases import Expect, Name
from evalgate.suite.document import Document, YamlMapping, cut_values, locate
from evalgate.suite.source import Source, digest
from evalgate.suite.trees import Disk, Tree
from evalgate.workers import Workers
from evalgate.workers.worker import Listener

_RISE = r"^\+ ?([0-9]{1,6}(?:\.[0-9]+)?) ?%$"


def read_limit(limit: float | str) -> tuple[float, bool]:
    """Its value, and whether that is a rise over the baseline, as a share."""
    return (float(limit.strip("+% ")) / 100, True) if isinstance(limit, str) else (limit, False)


def _checked(typed: Any) -> Any:
    value = free_form(typed)
    is_cap = isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < 1e15
    if not is_cap and not (isinstance(value, str) and re.fullmatch(_RISE, value)):
        raise ValueError(f"expected a cap such as 10, or a rise over the baseline such as +25%, got {quote(value, 60)}")
    return value


def _allows_more(old: float | str | None, new: float | str | None) -> bool:
    if old is None or new is None:
        return new is None
    (before, was_relative), (now, relative) = read_limit(old), read_limit(new)
    return now > before or relative != was_relative


_Limit = Annotated[
    float | str | None,
    BeforeValidator(_checked),
    WithJsonSchema({"anyOf": [{"type": "number", "exclusiveMinimum": 0}, {"type": "string", "pattern": _RISE}]}),
    OnChange(_allows_more),
]


class Limits(Shape):
    """What the agent may take for one trial. A number is a cap, and `+25%` is a rise over the baseline."""

    cost_usd: _Limit = Field(default=None, description="The mean cost, in dollars.")
    tokens: _Limit = Field(default=None, description="The mean number of tokens.")
    p50_seconds: _Limit = Field(default=None, description="The median time.")
    p95_seconds: _Limit = Field(default=None, description="The time that 95% of trials stay within.")


def _names_something(entries: list[str]) -> list[str]:
    if all(entry.startswith("!") for entry in entries):
        raise ValueError("expected at least one pattern that selects files, such as `support/**`")
    return entries


def sees_less(old: list[str] | None, new: list[str] | None) -> bool:
    """Without `watch`, every change is seen. With it, no pattern may go or have more taken out of it."""
    if old is None or new is None:
        return new is not None
    before, now = _exceptions(old), _exceptions(new)
    return any(pattern not in now or not now[pattern] <= before[pattern] for pattern in before)


def _fewer_tools(old: list[str] | None, new: list[str] | None) -> bool:
    return not all(any(names_tool(name, before) for name in new or ()) for before in old or ())


def _exceptions(entries: list[str]) -> dict[str, set[str]]:
    """For each pattern, the `!patterns` that follow it."""
    return {
        entry: {later for later in entries[index:] if later.startswith("!")}
        for index, entry in enumerate(entries)
        if not entry.startswith("!")
    }


WatchList = Annotated[OneOrMore[Text], AfterValidator(_names_something)]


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


def _service(text: str) -> str:
    found = re.fullmatch(r"(https?://)?([\w.-]+|\[[\da-fA-F:]+\])(:(?P<port>\d+))?(/[^\s?#*]*)?", text)
    if not found or int(found["port"] or 0) > 2**16 - 1:
        raise ValueError("expected a host or a URL prefix, such as `api.tavily.com`, with no `*`, query or password")
    return text


Service = Annotated[Text, AfterValidator(_service)]

DEFAULT_FILES = (Path("evalgate.yaml"), Path("evalgate.yml"))
DEFAULT_CASES = "evals/cases.yaml"
DEFAULT_JUDGE_MODEL = "claude-sonnet-5-5"


class Config(Shape):
    """How to call the agent, where the cases are, and what blocks a merge."""

    name: Annotated[Name, HARMLESS] = "evals"
    agent: Annotated[AnyAgent, WEAKENS]
    cases: Annotated[OneOrMore[Text], COMPARED_APART] = Field([DEFAULT_CASES])
    expect: Annotated[Expect | None, COMPARED_APART] = None
    judge_model: Annotated[Text, WEAKENS.if_used("judge")] = DEFAULT_JUDGE_MODEL
    user_model: Annotated[Text | None, WEAKENS.if_used("judge")] = None
    thresholds: Annotated[dict[str, Share], COMPARED_APART] = Field(default_factory=dict)
    trials: Annotated[Count, WEAKER_IF_LOWERED] = 1
    concurrency: Annotated[Count, Field(le=1000), HARMLESS] = 20
    timeout: Annotated[Positive, WEAKER_IF_RAISED] = 120
    retries: Annotated[int, Field(ge=0), WEAKER_IF_RAISED] = 0
    judge: Annotated[JudgeSettings, WEAKENS.if_used("judge")] = Field(default_factory=JudgeSettings)
    embeddings: Annotated[EmbeddingSettings | None, WEAKENS.if_used("embeddings")] = None
    prices: Annotated[dict[str, Price], WEAKENS.if_used("prices")] = Field(default_factory=dict)
    max_cost_usd: Annotated[Positive | None, WEAKER_IF_RAISED] = None
    traffic: Annotated[Literal["off", "observe", "replay"], strictest_first("off", "observe", "replay")] = "off"
    volatile: Annotated[AnyNumberOf[Regex], WEAKER_IF_LENGTHENED] = Field(default_factory=list)
    services: Annotated[AnyNumberOf[Service], WEAKER_IF_LENGTHENED] = Field(default_factory=list)
    tools: Annotated[OneOrMore[Text] | None, HARMLESS] = None
    writes: Annotated[AnyNumberOf[ToolName] | None, OnChange(_fewer_tools)] = None
    fixture: Annotated[FunctionName | None, WEAKER_IF_REWRITTEN] = None
    block_on: Annotated[BlockOn, strictest_first("miss", "regression")] = "miss"
    max_trials: Annotated[Count, WEAKER_IF_LOWERED] = 24
    undecided: Annotated[Enforcement, strictest_first("block", "warn")] = "warn"
    limits: Annotated[Limits, WEAKENS] = Field(default_factory=Limits)
    regression: Annotated[Enforcement, strictest_first("block", "warn")] = "block"
    weakening: Annotated[Enforcement, strictest_first("block", "warn")] = "block"
    watch: Annotated[WatchList | None, OnChange(sees_less)] = None
    variants: Annotated[Variants, HARMLESS] = Field(default_factory=dict)

    _path: Path = PrivateAttr()
    _block: YamlMapping = PrivateAttr()

    @field_validator("traffic")
    @classmethod
    def _can_be_seen(cls, traffic: str, info: ValidationInfo) -> str:
        if traffic != "off" and (agent := info.data.get("agent")) and not agent.can_be_observed:
            start = "add `start`, so that evalgate runs the server, or else " * (agent.kind == "http")
            raise ValueError(
                f"expected `off`, since evalgate cannot see the model calls of this kind of agent (`{agent.kind}`); "
                f"{start}`watch` can spare it the calls"
            )
        return traffic

    @field_validator("services")
    @classmethod
    def _can_be_replayed(cls, services: list[str], info: ValidationInfo) -> list[str]:
        if services and (agent := info.data.get("agent")) and agent.kind != "python":
            raise ValueError(
                f"only a `python` agent's calls to services can be seen, and this one is of the kind `{agent.kind}`; "
                "remove `services`"
            )
        return services

    @classmethod
    def read(cls, path: Path, block: YamlMapping, source: Source) -> Self | None:
        source.case = block.places.of("expect")
        if config := source.shape(cls, block, block.places.of()):
            source.rules = config.expect or []
            config._path, config._block = path, block
        return config

    @classmethod
    def default(cls) -> Self:
        """The settings for replies that come from a test, where there is no config and no agent to call."""
        config = cls.model_validate({"agent": "pytest:test"})
        config._path = DEFAULT_FILES[0].absolute()
        return config

    @property
    def path(self) -> Path:
        return self._path

    @property
    def root(self) -> Path:
        """The folder that the suite's paths are relative to."""
        return self.path.parent

    @property
    def user_identity(self) -> str:
        """All that makes the model that plays users this one and not another."""
        return self.judge.identity(self.user_model or self.judge_model)

    @property
    def digest(self) -> str:
        return digest(free_form(self._block))

    def masker(self, environ: Mapping[str, str]) -> Masker:
        of_embeddings = self.embeddings.api_key_env if self.embeddings else None
        named = [*self.judge.secret_variables, *self.agent.secret_variables, of_embeddings]
        return Masker(find_secrets(environ, filter(None, named), find_env_files(self.root, self.agent.programs)))

    def workers(self, environ: Mapping[str, str], listener: Listener | None = None) -> Workers:
        interpreter = self.agent.interpreter if isinstance(self.agent, PythonAgent) else None
        return Workers(self.root, interpreter, environ, listener)

    def where(self, *keys: str | int) -> Location:
        return locate(self._block, keys, self._block.places.of())


def find_config(path: Path | None, tree: Tree) -> Path | None:
    candidates = [each.parent.resolve() / each.name for each in ([path] if path else DEFAULT_FILES)]
    return next(filter(tree.exists, candidates), None)


def require_config(path: Path | None, tree: Tree) -> Path:
    if found := find_config(path, tree):
        return found
    missing = display(path) if path else "evalgate.yaml in this folder"
    raise UsageError(
        f"there is no {missing}; name the config (-c, or the action's `config`), or start one with `evalgate init`"
    )


def read_block(path: Path, source: Source) -> YamlMapping:
    """The rest of the file may be an application's own, so nothing outside the block counts as a problem."""
    problems: list[Problem] = []
    document = Document(decode(source.tree.read(path), display(path)), display(path), problems).whole()
    if not isinstance(document, YamlMapping) or not isinstance(block := document.get("evals"), YamlMapping):
        close = nearest("evals", set(document) - {"evals"}) if isinstance(document, YamlMapping) else None
        advice = f"did you mean `evals` for `{close}`?" if close else "indent the settings under it"
        raise UsageError(f"expected an `evals:` block; {advice}", Location(display(path)))
    first = document.places.of("evals").line
    later_lines = [line for key in document if (line := document.places.of(key).line) > first]

    def is_inside(problem: Problem) -> bool:
        line = problem.where.line if problem.where else first
        return first <= line < min(later_lines, default=line + 1) or problem.message.startswith("`evals`")

    source.problems += filter(is_inside, problems)
    for key in ("expect", "agent", "variants"):
        if not isinstance(block.get(key), str):
            source.ambiguities += cut_values(block.get(key), block.places.of(key))
    return block


def load_config(path: Path | None) -> Config:
    """The settings alone, without the cases."""
    found = require_config(path, Disk())
    source = Source(Disk(), found.parent)
    config = Config.read(found, read_block(found, source), source)
    source.finish()
    assert config
    return config
