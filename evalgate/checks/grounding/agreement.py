"""Whether an output agrees with the records that it speaks of."""

import pickle
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

from evalgate.checks.grounding.catalog import Catalog
from evalgate.checks.grounding.clauses import find_clauses
from evalgate.checks.grounding.outcomes import unmet_outcomes
from evalgate.checks.grounding.records import Record, read_records
from evalgate.checks.grounding.statuses import wrong_statuses
from evalgate.checks.grounding.swaps import swaps
from evalgate.record.reply import Json, Turn

_MAX_SHOWN = 3
_MAX_CACHED_BYTES = 2**15  # of one turn

_Source = tuple[Json, str, Json]  # a result or a text, and the tool and arguments that gave it


def records_of(turns: Sequence[Turn]) -> list[Record]:
    """The records of all the evidence, the earliest first. Prose is a record with one field, which has no key."""
    records: list[Record] = []
    for turn in turns:
        sources = list(_sources(turn))
        is_small = len(turns) > 1 and len(content := pickle.dumps(sources)) <= _MAX_CACHED_BYTES
        records += _read_once(content) if is_small else _read(sources)
    return records


def _sources(turn: Turn) -> Iterator[_Source]:
    yield from ((passage, "", None) for passage in turn.reply.context or ())
    for message in [turn.prompt, *turn.reply.messages]:
        if message and message.role == "user":
            yield message.text, "", None
            yield from ((file.data, "", None) for file in message.attachments if not file.is_image)
    for call in turn.reply.tool_calls or ():
        yield (call.result, call.name, call.args) if call.status == "ok" else (call.result, "", None)


def _read(sources: list[_Source]) -> list[Record]:
    return [record for source in sources for record in read_records(*source)]


@lru_cache(128)
def _read_once(content: bytes) -> list[Record]:
    """Every later turn needs a turn's records again."""
    return _read(pickle.loads(content))


def disagreements(output: str, records: Sequence[Record]) -> list[str]:
    """The first few, each as a line of the miss."""
    if not any(record.names or any(each.path for each in record.fields) for record in records):
        return []
    catalog = Catalog(records)
    clauses = list(find_clauses(output, catalog))
    misses: dict[str, None] = {}
    for miss in chain(swaps(clauses, catalog), wrong_statuses(clauses, catalog), unmet_outcomes(clauses, catalog)):
        misses[miss] = None
        if len(misses) == _MAX_SHOWN:
            break
    return list(misses)
