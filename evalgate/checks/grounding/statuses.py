"""Statuses and flags that an output negates, or gives to a record that lacks them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalgate.checks.grounding import english
from evalgate.checks.grounding.catalog import Catalog
from evalgate.checks.grounding.claims import is_content, stem
from evalgate.checks.grounding.clauses import Clause
from evalgate.checks.grounding.records import Field, Record, split_words, terms
from evalgate.common.text import quote

_MAX_STATES = 64  # of one word or one record
_MAX_GAP = 5
_FILLERS = rf"(?:(?:{english.FILLERS}) )*"
_DENIED = re.compile(rf"\b(?:{english.NEGATING}) {_FILLERS}$")
_AFFIRMED = re.compile(rf"(?:\b(?:is|are|was|were|has|have|s|status|offers?|includes?)|:) {_FILLERS}$")
_ANY_NEGATION = re.compile(rf"\b(?:{english.NEGATING}|neither|nor|none|nothing)\b")
_MODAL = re.compile(rf"\b(?:{english.MODALS})\b")
_VOUCHING = re.compile(rf"\b{english.VOUCHING}\b")
_ELSEWHERE = re.compile(rf"\b(?:{english.ELSEWHERE})\b")
_QUALIFIED = re.compile(rf" (?:{english.QUALIFYING}|until|again|late|twice)\b")
_OUTCOME = re.compile(
    rf"(?i)(?P<denial>(?:\b(?:not|never)|n['\u2019]t) (?:(?:{english.FILLERS}) ){{0,3}})?"
    rf"\b(?P<outcome>{'|'.join(english.OUTCOMES)})\b"
)
_PAST = re.compile(r"\b(?:was|were)\b")
_TOKEN = re.compile(r"[^\W_]++|:")
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}
_EARLIER = {stem(later): stem(earlier) for later, earlier in english.EARLIER_STATUSES.items()}
_STAGES = list(map(stem, english.STAGES))
_EVENTS = frozenset(map(stem, [*english.OUTCOMES, *english.EARLIER_STATUSES.values()]))


class _State(NamedTuple):
    field: Field
    terms: list[str]
    holds: bool
    is_flag: bool


def _state(field: Field) -> _State | None:
    """What a status or a flag says: `"not_shipped"` and `is_shipped: false` say the same."""
    value = field.value
    flag = _ANSWERS.get(value.lower()) if isinstance(value, str) else value
    if isinstance(flag, bool):
        words, holds = split_words(field.path.rpartition(".")[2]), flag
    elif isinstance(value, str) and len(value) < 40 and field.words[-1] in english.STATUS_KEYS:
        words, holds = split_words(value), True
    else:
        return None
    if words[:1] in (["not"], ["no"], ["non"], ["out"]) and "for" not in words:
        words, holds = words[1:], not holds
    stems = [stem(word) for word in words if word not in (*english.FLAG_PREFIXES, "of", "yet")]
    return _State(field, stems, holds, isinstance(flag, bool)) if stems else None


class _States:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.position = catalog, catalog.position
        self.by_record: dict[Record, list[_State]] = defaultdict(list)
        self.by_term: dict[str, dict[tuple[str, ...], _State]] = defaultdict(dict)
        self.told: dict[str, int] = {}  # where a tool's name or its prose last had a word
        latest: dict[object, _State] = {}
        for at, record in enumerate(catalog.records):
            if record.parent is None and record.kind:
                prose = (str(each.value) for each in record.fields if each.path in ("", "message"))
                self.told.update(dict.fromkeys(terms(" ".join([record.kind, *prose])), at))
            for state in filter(None, map(_state, record.fields)):
                self.by_record[record].append(state)
                latest[tuple(record.names) or record, state.field.path] = state
                for stems in filter(None, (state.terms, _earlier(state))):
                    if len(known := self.by_term[stems[0]]) < _MAX_STATES:
                        known[tuple(stems)] = state
        self.distinct = list({(each.field.path, each.field.value): each for each in latest.values()}.values())

    def of(self, records: Sequence[Record]) -> list[_State]:
        """The latest states of these records and of those around them; with no record named, of all."""
        if not records:
            return self.distinct if len(self.distinct) <= _MAX_STATES else []
        latest: dict[object, _State] = {}
        for record in sorted(records, key=self.position.__getitem__):
            for each in reversed(record.lineage):
                for state in self.by_record.get(each, [])[:_MAX_STATES]:
                    latest[tuple(record.names) or record, state.field.path] = state
        return list(latest.values())


def _earlier(state: _State) -> list[str]:
    return [_EARLIER[state.terms[-1]]] if state.holds and state.terms[-1] in _EARLIER else []


def wrong_statuses(clauses: Sequence[Clause], catalog: Catalog) -> Iterator[str]:
    states = _States(catalog)
    for clause in clauses if states.by_term else ():
        text = re.sub(r"\b(?:can't|cannot|won't)", "will not", clause.text.lower()).replace("n't", " not")
        if not clause.is_asserted or _ELSEWHERE.search(text):
            continue
        words = _TOKEN.findall(text)
        words = [part for word in words for part in _without_prefix(word, states)]
        stems = list(map(stem, words))
        for at, first in enumerate(stems):
            for phrase, example in states.by_term.get(first, {}).items():
                if span := _span(phrase, stems, at):
                    before, after = " ".join([*words[: span[0]], ""]), " ".join(["", *words[span[1] :]])
                    own = states.of(catalog.namesakes(clause.topic.records))
                    if miss := _miss(clause, before, after, list(phrase), own, example, states):
                        yield miss


def _span(phrase: tuple[str, ...], stems: list[str], at: int) -> tuple[int, int] | None:
    """Where the phrase is. Its last word may stand apart, as in "breakfast is not included"."""
    if tuple(stems[at : at + len(phrase)]) == phrase:
        return at, at + len(phrase)
    if len(phrase) == 2 and phrase[1] in stems[at : at + _MAX_GAP]:
        last = stems.index(phrase[1], at)
        return last, last + 1
    return None


def denied_outcomes(output: str, records: Sequence[Record]) -> set[str]:
    """Outcomes that the output only ever denies. Given a status, "not shipped" needs no "shipped" in the evidence."""
    denied, affirmed = set[str](), set[str]()
    for match in _OUTCOME.finditer(output):
        (denied if match["denial"] else affirmed).add(match["outcome"])
    has_status = denied and any(each.words[-1] in english.STATUS_KEYS for record in records for each in record.fields)
    return denied - affirmed if has_status else set()


def _without_prefix(word: str, states: _States) -> list[str]:
    is_negative = (
        word.startswith(("un", "in")) and stem(word) not in states.by_term and stem(word[2:]) in states.by_term
    )
    return ["not", word[2:]] if is_negative else [word]


def _claimed(before: str, after: str) -> bool | None:
    """Whether the words around a status affirm it or deny it, if they plainly do either."""
    if after.startswith(" : "):
        return _ANSWERS.get(after.split()[1])
    if denial := _DENIED.search(before):
        return None if _ANY_NEGATION.search(before, 0, denial.start()) else False
    return True if _AFFIRMED.search(before) and not _ANY_NEGATION.search(before) else None


def _miss(
    clause: Clause, before: str, after: str, phrase: list[str], own: list[_State], example: _State, states: _States
) -> str | None:
    claimed = _claimed(before, after)
    is_form = after.startswith(" : ") and not clause.topic.is_sure  # "Gift wrap: no" may be a new order's
    if claimed is None or is_form or _MODAL.search(_VOUCHING.sub("", before)):
        return None
    saying = [state for state in own if phrase in (state.terms, _earlier(state))]
    paths = {state.field.path for state in saying or [example]}
    # A status field that says something else counts as a no.
    against = [state for state in own if state.field.path in paths and state not in saying]
    if any(state.holds == claimed for state in saying) or (against and not claimed):
        return None
    if not saying and not (clause.topic.records and claimed and example.holds):
        return None
    if not (wrong := saying or against):
        return None
    field = wrong[-1].field
    if states.told.get(phrase[0], -1) > states.position[field.record]:
        return None  # a later call may have changed it
    if _is_about_more(before, "" if claimed else after, field.record):
        return None
    is_past = _PAST.search(before) and _may_have_been(phrase, wrong[-1], states.catalog)
    if not saying and (is_past or set(wrong[-1].terms) <= set(terms(clause.text))):
        return None  # it may have had that status before
    other = "" if saying else f"; {quote(example.field.record.label, 80)} has {example.field}"
    named = any(record.names for record in field.record.lineage)
    whose = f"for {quote(field.record.label, 80)}, which has" if named else "where the record has"
    return f"{quote(clause.text.strip(' .'), 80)} {whose} {field}{other}"


def comes_before(outcome: str, status: list[str]) -> bool:
    return outcome in _STAGES and not set(status).isdisjoint(_STAGES[_STAGES.index(outcome) :])


def _may_have_been(phrase: list[str], now: _State, catalog: Catalog) -> bool:
    """Anything may have been pending, but an outcome needs a later stage or some trace in the record."""
    word = phrase[-1]
    if word not in _EVENTS or (now.holds and comes_before(word, now.terms)):
        return True
    return any(word in each.terms for record in catalog.namesakes([now.field.record]) for each in record.contents[:2])


def _is_about_more(before: str, after: str, record: Record) -> bool:
    """Whether the clause goes beyond the record, as "the refund is not approved" and "not shipped by FedEx" may."""
    words = [word for word in before.split() if word in english.SEQUELS]
    if _QUALIFIED.match(after):
        words += [word for word in after.split() if is_content(word) or word == "until" or word.isdecimal()]
    known = [terms(record.kind), *(each.own.terms for each in record.lineage)]
    return not all(any(stem(word) in each for each in known) for word in words)
