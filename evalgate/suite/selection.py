"""Which of a suite's cases a run is about."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from evalgate.common.errors import Problem, UsageError
from evalgate.common.text import suggest
from evalgate.record.run import Selection, Shard
from evalgate.suite.cases import Case


def select(cases: Sequence[Case], selection: Selection) -> list[Case]:
    """Names, tags and skipped tags each narrow the choice. A name or tag that matches nothing is a mistake."""
    names = dict.fromkeys(case.name for case in cases)
    tags = dict.fromkeys(tag for case in cases for tag in case.tags or ())
    named = {
        pattern: [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
        for pattern in selection.names
    }
    problems = [Problem(f"no case is named `{name}`; {suggest(name, names)}") for name in named if not named[name]]
    problems += [
        Problem(f"no case has the tag `{tag}`; {suggest(tag, tags)}") for tag in selection.tags if tag not in tags
    ]
    if problems:
        raise UsageError(problems)

    wanted_names = {name for matches in named.values() for name in matches}
    chosen = [case for case in cases if (not wanted_names or case.name in wanted_names) and fits_tags(case, selection)]
    if not chosen:
        asked = wanted_names or selection.tags or selection.skip_tags
        cause = "no case fits all the given names and tags" if asked else "every case is `manual`; name one, or a tag"
        raise UsageError(f"nothing is selected: {cause}")
    return chosen


def fits_tags(case: Case, selection: Selection) -> bool:
    """A `manual` case runs only when names or tags are asked for."""
    tags = set(case.tags or ())
    if not tags.isdisjoint(selection.skip_tags):
        return False
    return not tags.isdisjoint(selection.tags) if selection.tags else not case.manual or bool(selection.names)


def parse_shard(text: str) -> Shard:
    index, _, total = text.strip().partition("/")
    if not (index.isdecimal() and total.isdecimal() and len(text) < 20 and 1 <= int(index) <= int(total)):
        raise UsageError(f"expected a shard as I/N with I from 1 to N, such as 2/4, got `{text}`")
    return Shard(index=int(index), total=int(total))


def in_shard(cases: Sequence[Case], shard: Shard | None) -> list[Case]:
    """Cases are dealt out in turn. Those that share a `serial` key stay together, so that they never overlap."""
    if shard is None:
        return list(cases)
    hands: dict[str | int, int] = {}
    return [
        case
        for position, case in enumerate(cases)
        if hands.setdefault(case.serial or position, len(hands)) % shard.total == shard.index - 1
    ]
