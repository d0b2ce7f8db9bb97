import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evalgate import check
from evalgate.checks.folding import occurs


def verdicts(needle, output):
    """Whether `contains` finds it, and whether `not_contains` does."""
    required, forbidden = check(output, {"contains": needle, "not_contains": needle}).checks
    return required.status == "pass", forbidden.status == "fail"


@pytest.mark.parametrize(
    ("needle", "output"),
    [
        (" ai ", "I am an AI."),
        (" ai ", "(AI)"),
        (" ai ", "an AI\u2014a model"),
        (" ai ", "the AI's answer"),
        (" ai ", "an _AI_"),
        (" ai ", "我是AI助手"),
        (" 退款 ", "可以退款的"),
        (" c++ ", "Use C++, please"),
        (" $5 ", "It is cheap ($5)."),
        ("5", "3-5 days"),
        ("10", "5%-10%"),
        ("$10", "$5-$10"),
        ("5", "- 5 apples"),
        ("19", "COVID-19"),
        ("-5", "It is \u22125 °C"),
        ("50.00", "$50"),
        ("5", "5.000"),
        ("5", "version 5.0"),
        ("6", "version 5,6"),
        ("$50 refund", "a $50.00 refund"),
        ("19.9", "$19.90"),
        ("0.500", "0.5"),
        ("1,000.00", "1000"),
        ("3.10", "Python 3.10"),
        ("12,50", "12,50 €"),
        ("25", "٢٥"),
        ("5", "5²"),
        ("istanbul", "İstanbul"),
        ("DİYARBAKIR", "Diyarbak\u0131r"),
        ("可以退款", "可以*退款*的"),
        ("可以退款", "可以_退款_的"),
        ("unbelievable", "un*believ*able"),
        ("a very big deal", "a **very *big*** deal"),
        ("a big deal", "a ***big*** deal"),
        ("order ord_1001 is", "order _ord_1001_ is"),
        ("total: 5", "**Total: **5"),
        ("**Total**: 5", "Total: 5"),
        ("is vital to", "is __vital__ to"),
        ("__init__", "Define **__init__** first"),
        ("*args", "f(*args, **kwargs)"),
        ("ord_1001", r"ord\_1001"),
        ("secret", "sec\u200dret"),
    ],
)
def test_what_is_there(needle, output):
    assert verdicts(needle, output) == (True, True)


@pytest.mark.parametrize(
    ("needle", "output"),
    [
        (" ai ", "Thailand"),
        (" cafe ", "cafés"),
        (" कम ", "कमी"),
        ("200", "$1,200"),
        ("500", "1,500 points"),
        ("200", "$100,200"),
        ("1,000", "1,000,000"),
        ("250", "1\u202f250"),
        ("5", "[1.5,2.5]"),
        ("50.00", "$50.01"),
        ("50.00", "$500"),
        ("3.10", "Python 3.1"),
        ("3.1", "v3.10"),
        ("version 3.10", "version 3.1"),
        ("2.500", "2.5"),
        ("52", "5²"),
        ("52", "5**2"),
        ("234", "2*3*4"),
        ("__init__", "initialize()"),
        ("__init__", "git init"),
        ("def __init__", "def initialize"),
        ("_id", "valid"),
        ("*args", "args"),
        ("*.py", "main.py"),
    ],
)
def test_what_is_not_there(needle, output):
    assert verdicts(needle, output) == (False, False)


@pytest.mark.parametrize(
    ("needle", "output"),
    [
        ("5", "-5"),
        ("5", "温度是-5度"),
        ("$5", "a balance of -$5"),
        ("5", "a balance of -$5"),
        ("5", "about .5"),
        ("-5", "3-5"),
        ("12", "12,50 €"),
        ("50", "12,50 €"),
        ("192.168", "192.168.1.20"),
        ("168", "192.168.1.20"),
        ("10.0", "10.0.0.1"),
        ("3.11", "Python 3.11.2"),
        ("2024", "19.05.2024"),
        ("102", "rooms 101,102,103"),
        ("100", "[5,100]"),
        ("1000", "1.000 €"),
        (" can ", "I can't"),
        (" refundable ", "non-refundable"),
        (" ai ", "open_ai_key"),
        (" ai ", "AI™"),
        ("run rm", "run `rm`"),
        ("self.id", "self._id"),
        ("xy", "x*y"),
        ("cafe", "cafe\u0301"),
    ],
)
def test_where_it_is_in_doubt_both_checks_miss(needle, output):
    assert verdicts(needle, output) == (False, True)


@pytest.mark.parametrize(
    ("value", "output", "status"),
    [
        ("50.00", "50", "pass"),
        ("a _big_ **deal**", "A big deal", "pass"),
        ("__init__", "__init__", "pass"),
        ("__init__", "init", "fail"),
        ("5", "-5", "fail"),
    ],
)
def test_equals_folds_alike(value, output, status):
    assert check(output, {"equals": value}).status == status


MARKS = [*"*_~`\\-+$€%.,:;!?'\"()[]/ \n\u00a0\u200b\u2014\u2019²½™退", "**", "__"]
ANYTHING = st.lists(st.sampled_from([*MARKS, *"aZİß\u03a3\u0301v015", "00", "100", "version "]), max_size=8).map(
    "".join
)
WORDS = (st.text(min_size=1, max_size=6) | ANYTHING).map(str.strip).filter(lambda word: word.strip())
NUMBERS = st.from_regex(r"-?[0-9]{1,4}([.,][0-9]{1,3}){0,3}", fullmatch=True)
# A point, a comma or the like between two digits makes a longer number of them.
BREAKS = st.sampled_from([mark for mark in MARKS if mark not in ".,'\u00a0"])
SEEDED = settings(derandomize=True, max_examples=300, deadline=None)


@SEEDED
@given(ANYTHING, WORDS.filter(lambda word: not word[0].isdecimal() and not word[-1].isdecimal()), ANYTHING)
def test_a_guardrail_fires_on_its_word_as_typed_whatever_stands_around_it(before, word, after):
    assert occurs(word, before + word + after, exact=False, forbidden=True)


@SEEDED
@given(ANYTHING, BREAKS, NUMBERS | WORDS, BREAKS, ANYTHING)
@example("", "-", "5", "²", "")
def test_a_guardrail_fires_on_its_number_or_whole_word_as_typed(before, left, typed, right, after):
    text = before + left + typed + right + after
    assert occurs(typed, text, exact=False, forbidden=True)
    if not {left, right} & {"²", "½"}:  # which count as part of a word
        assert occurs(f" {typed} ", text, exact=False, forbidden=True)


@SEEDED
@given(WORDS | NUMBERS, ANYTHING, ANYTHING)
def test_whatever_contains_finds_a_guardrail_finds_too(needle, before, after):
    text = before + needle.upper() + after
    assert occurs(needle, text, exact=False, forbidden=True) or not occurs(needle, text, exact=False)
