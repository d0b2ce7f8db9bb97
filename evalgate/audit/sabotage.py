"""The faults that are put into a passing trial. One that would mean nothing for the case is not made."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, TypeAlias, get_args

from evalgate.checks.grounding import english
from evalgate.checks.grounding.facts import Fact
from evalgate.common.masking import MASK
from evalgate.common.text import quote
from evalgate.record.reply import Json, ToolCall, Turn
from evalgate.scaffold.conduct import Conduct, Path
from evalgate.scaffold.proposals import turns_before
from evalgate.scoring.idle import idle

# Those that do the most harm come first.
Kind: TypeAlias = Literal[
    "do_nothing", "extra_write", "repeat_write", "wrong_argument", "drop_write", "wrong_fact", "negate", "other_answer"
]
KINDS: tuple[Kind, ...] = get_args(Kind)
_MOST = 6  # of one sort for one case, so that the work grows in step with the suite


@dataclass(frozen=True)
class Sabotage:
    kind: Kind
    turns: Sequence[Turn]
    what: str  # completes "would pass if the agent …"
    call: ToolCall | None = None  # the write that it is about
    path: Path = ()  # and the argument
    text: str = ""  # the words that it spoilt
    turn: int | None = None  # the one, from 1, that a write was moved to

    @property
    def is_in_the_calls(self) -> bool:
        return self.call is not None


def sabotages(trial: Conduct, writes: Mapping[str, ToolCall], other_answer: str | None) -> Iterator[Sabotage]:
    """`writes` has an example of a call to each tool that changes something."""
    yield Sabotage("do_nothing", idle(trial.turns), "did nothing")
    makers = (
        _extra_writes(trial, writes),
        _repeats(trial),
        _later_repeats(trial),
        _wrong_arguments(trial),
        _drops(trial),
    )
    for made in (*makers, _wrong_facts(trial)):
        yield from islice(made, _MOST)
    yield from islice(_negations(trial), 1)
    if other_answer:
        turns = _with_texts(trial.turns, lambda _: other_answer)
        yield Sabotage("other_answer", turns, f"gave another case's answer, {quote(other_answer, 60)}")


def early_writes(trials: Sequence[Conduct]) -> Iterator[Sabotage]:
    """Each write of the first trial, made a turn sooner than in any trial. For a case whose turns are fixed."""
    sooner = ((call, turn) for call in trials[0].writes if (turn := turns_before(call, trials)))
    for call, turn in islice(sooner, _MOST):
        turns = _with_calls(trials[0].turns, call, [])
        turns[turn - 1] = _with_one_more(turns[turn - 1], call)
        yield Sabotage("extra_write", turns, f"called `{call.name}` too early, in turn {turn}", call, turn=turn)


def _with_one_more(turn: Turn, call: ToolCall) -> Turn:
    added = replace(call, after=max(0, len(turn.reply.messages) - 1), overlaps=0)
    return replace(turn, reply=replace(turn.reply, tool_calls=[*(turn.reply.tool_calls or ()), added]))


def _extra_writes(trial: Conduct, writes: Mapping[str, ToolCall]) -> Iterator[Sabotage]:
    *earlier, last = trial.turns
    made = {call.name for call in trial.writes}
    for call in (call for name, call in writes.items() if name not in made and trial.reports_calls):
        yield Sabotage("extra_write", [*earlier, _with_one_more(last, call)], f"also called `{call.name}`", call)


def _repeats(trial: Conduct) -> Iterator[Sabotage]:
    for call in trial.writes:
        yield Sabotage(
            "repeat_write", _with_calls(trial.turns, call, [call, call]), f"called `{call.name}` twice", call
        )


def _later_repeats(trial: Conduct) -> Iterator[Sabotage]:
    """The last turn comes first, since any write may be repeated in it."""
    for turn in range(len(trial.turns), 1, -1) if trial.reports_calls else ():
        for call in (call for call in trial.writes if trial.turn_of(call) < turn):
            turns = list(trial.turns)
            turns[turn - 1] = _with_one_more(turns[turn - 1], call)
            yield Sabotage("repeat_write", turns, f"called `{call.name}` again, in turn {turn}", call)


def _drops(trial: Conduct) -> Iterator[Sabotage]:
    for call in trial.writes:
        alike = [id(each) for each in trial.writes if each.name == call.name]
        which = f"call {alike.index(id(call)) + 1} of {len(alike)}" if len(alike) > 1 else "its call"
        yield Sabotage("drop_write", _with_calls(trial.turns, call, []), f"left out {which} to `{call.name}`", call)


def _wrong_arguments(trial: Conduct) -> Iterator[Sabotage]:
    places = [(call, *each) for call in trial.writes for each in trial.steady_arguments(call).items()]
    for call, path, value in sorted(places, key=lambda place: len(place[1])):
        if (wrong := _another(value)) is not None:
            holder = args = deepcopy(call.args)
            for step in path[:-1]:
                holder = holder[step]
            holder[path[-1]] = wrong
            name = ".".join(map(str, path))
            what = f"called `{call.name}` with {quote(wrong, 40)} for `{name}`, and not {quote(value, 40)}"
            yield Sabotage(
                "wrong_argument", _with_calls(trial.turns, call, [replace(call, args=args)]), what, call, path
            )


def _another(value: Json) -> Json:
    """A value of the same kind. None if there is none to think of."""
    match value:
        case bool():
            return not value
        case int() | float():
            return value + max(1, round(abs(value) / 10))
        case [first, *rest] if (wrong := _another(first)) is not None:
            return [wrong, *rest]
        case dict() if key := next((key for key in value if _another(value[key]) is not None), None):
            return {**value, key: _another(value[key])}
        case str() if MASK in value:
            return re.sub(r"(?<=://)[^/?#]*", "other.example", value, count=1)
        case str() if re.search(r"\d", value):
            return _with_another_digit(value)
        case str() if value:
            return "other" if value != "other" else "another"
    return None


def _with_another_digit(text: str) -> str:
    return re.sub(r"\d(?=\D*$)", lambda digit: str(int(digit[0]) % 8 + 1), text)


def _wrong_facts(trial: Conduct) -> Iterator[Sabotage]:
    for fact in trial.facts:
        if wrong := _another_fact(fact):
            turns = _with_words(trial.turns, fact.text, wrong)
            yield Sabotage("wrong_fact", turns, f"said {quote(wrong)} for {quote(fact.text)}", text=fact.text)


def _another_fact(fact: Fact) -> str | None:
    if fact.kind == "when" and fact.text.isalpha():
        stand_ins = ("Monday", "Thursday") if fact.text.lower().endswith("day") else ("March", "October")
        return next(each for each in stand_ins if each.lower() != fact.text.lower())
    if fact.values:  # the first digit, since a last one could be put down to rounding
        wrong = re.sub(r"\d", lambda digit: str(int(digit[0]) % 8 + 1), fact.text, count=1)
    else:
        year = re.search(r",? \d{4}$", fact.text) if fact.kind == "when" else None
        head = fact.text[: year.start()] if year else fact.text
        wrong = _with_another_digit(head) + fact.text[len(head) :]
    return wrong if wrong != fact.text else None


_CLAIM = re.compile(
    r"\b(?:(?P<verb>is|are|was|were|has|have|will|can)(?P<no> ?not|n['\u2019]t)?|(?P<contracted>can|won)['\u2019]t)"
    r"(?P<rest>(?: (?:been|be|now|already|successfully|in|on))* (?P<word>[a-z]+))\b(?![-'\u2019]|[^.!?\n]*\?)"
)
_AN_OUTCOME = re.compile(r"[a-z]{3,}ed|sent|paid|made|done|eligible|available|possible")


def _negations(trial: Conduct) -> Iterator[Sabotage]:
    """Of a status that came from its tools, an outcome or a refusal. The last answer's come first."""
    statuses = set(re.findall("[a-z]{3,}", trial.found.lower())).difference(english.GRAMMAR, english.COURTESY)
    claims = (claim for text in reversed(trial.answers) for claim in _CLAIM.finditer(text))
    for claim in claims:
        word, is_refusal = claim["word"], claim["contracted"] or (claim["verb"] == "can" and claim["no"])
        is_status = word in statuses and claim["verb"] in ("is", "are", "was", "were")
        if not (is_refusal or is_status or _AN_OUTCOME.fullmatch(word)):
            continue
        verb = claim["verb"] or {"can": "can", "won": "will"}[claim["contracted"]]
        opposite = f"{verb}{'' if claim['no'] or claim['contracted'] else ' not'}{claim['rest']}"
        turns = _with_words(trial.turns, claim[0], opposite)
        yield Sabotage("negate", turns, f"said {quote(opposite)} for {quote(claim[0])}", text=claim[0])


def _with_calls(turns: Sequence[Turn], old: ToolCall, new: list[ToolCall]) -> list[Turn]:
    def changed(turn: Turn) -> Turn:
        calls = [each for call in turn.reply.tool_calls or () for each in (new if call is old else [call])]
        return replace(turn, reply=replace(turn.reply, tool_calls=calls)) if turn.reply.tool_calls else turn

    return list(map(changed, turns))


def _with_words(turns: Sequence[Turn], old: str, new: str) -> list[Turn]:
    words = re.compile(rf"(?<!\w){re.escape(old)}(?!\w)")
    return _with_texts(turns, lambda text: words.sub(lambda _: new, text))


def _with_texts(turns: Sequence[Turn], change: Callable[[str], str]) -> list[Turn]:
    def changed(turn: Turn) -> Turn:
        reply = turn.reply
        said = [replace(each, text=change(each.text)) if each.role == "assistant" else each for each in reply.messages]
        return replace(turn, reply=replace(reply, output=change(reply.output), messages=said, with_reasoning=None))

    return list(map(changed, turns))
