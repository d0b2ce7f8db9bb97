"""A custom check is compared by its function and the project's code that it uses."""

import pytest

from support.revisions import CHECK, compared, said, tree

FILES = {
    "checks.py": '''\
"""Our checks."""
import re
import shared.text
from shared import LIMIT
from shared.words import *

BANNED = ["darn"]
RULES = []
SPARE = 1
floor = 0

def rule(function):
    RULES.append(function)
    return function

@rule
def not_empty(output):
    return bool(output)

def raise_floor():
    global floor
    floor = 3

raise_floor()

def polite(output):
    from lazy import rude
    SPARE = shared.text.tidy(output)
    try:
        clean = not any(re.search(word, SPARE) for word in BANNED + SLANG)
    except KeyError:
        clean = False
    return clean and floor < len(output) < LIMIT and not rude(output) and all(each(output) for each in RULES)

def other(output):
    return SPARE > 0

if __name__ == "__main__":
    print(polite("hello"))
''',
    "lazy.py": "def rude(text):\n    return 'fool' in text\n\ndef unused():\n    return 7\n",
    "shared/__init__.py": "from .limits import LIMIT\nfrom .text import text\n",
    "shared/limits.py": "LIMIT = 200\nOTHER = 10\n",
    "shared/words.py": "SLANG = ['yo']\nFORMAL = ['sir']\n",
    "shared/text.py": """\
from . import limits

def tidy(text):
    return _cut(text).lower()

def _cut(text):
    return text[: limits.LIMIT] if text else tidy("x")

def shout(text):
    return text.upper()
""",
}
CASE = "expect: {python: 'checks:polite'}"


def edited(old, new, more=None, case=CASE):
    assert sum(text.count(old) for text in FILES.values()) == 1
    files = {name: text.replace(old, new) for name, text in FILES.items()} | (more or {})
    return compared(tree(case, files=FILES), tree(case, files=files)).found


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("clean = False", "clean = True", "checks.py:32"),
        ("except KeyError", "except Exception", "checks.py:26"),
        ('["darn"]', "[]", "checks.py:7"),
        ("import re\n", "import fnmatch as re\n", "checks.py:2"),
        ("LIMIT = 200", "LIMIT = 900", "shared/limits.py:1"),
        ("import LIMIT\nfrom .text", "import OTHER as LIMIT\nfrom .text", "shared/__init__.py:1"),
        (".lower()", "", "shared/text.py:4"),
        ("text[: limits.LIMIT]", "text[:1]", "shared/text.py:7"),
        ("['yo']", "[]", "shared/words.py:1"),
        ("'fool' in text", "False", "lazy.py:2"),
        ("bool(output)", "True", "checks.py:18"),
        ("@rule\n", "", "checks.py:17"),
        ("floor = 3", "floor = -1", "checks.py:22"),
        ("\nraise_floor()\n", "\n", "checks.py:24"),
        ("def polite", "@rule\ndef polite", "checks.py:27"),
        *(
            ("def other", f"{line}\ndef other", "checks.py:35")
            for line in (
                "def polite(output): return True",
                "polite = bool",
                "from operator import truth as polite",
                "BANNED.clear()",
                "_ = BANNED.pop()",
                "del BANNED[0]",
                "BANNED *= 0",
                "re.search = print",
                "setattr(re, 'search', print)",
                "globals()['polite'] = bool",
                "if SPARE: LIMIT = 900",
                "def len(text): return 9",
            )
        ),
    ],
)
def test_an_edit_to_what_it_uses_is_listed_on_its_line(old, new, place):
    found = edited(old, new)
    assert place in [f"{each.file}:{each.line}" for each in found]
    assert {each.message for each in found} == {"the code of `checks:polite` was edited"}
    assert all(each.old != each.new for each in found)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def other", "def added(output):\n    return re.search('a', output) and BANNED\n\ndef other"),
        ("def other", "DIGITS = re.compile('[0-9]')\nLOUD = [word.upper() for word in BANNED]\ndef other"),
        ("def other", "class Added:\n    LIMIT = 1\n\ndef other"),
        ("import re\n", "import json, re\nimport os\n"),
        ("from shared import LIMIT", "from shared.limits import OTHER, LIMIT"),
        ("SPARE = 1", "SPARE = 2"),
        ("SPARE > 0", "True"),
        ("Our checks.", "Checks."),
        ('"hello"', '"bye"'),
        ("def polite(output):", 'def polite( output: str ) -> bool:\n    """Is it?"""  # well?'),
        ("OTHER = 10", "OTHER = 11"),
        ("['sir']", "[]"),
        ("text.upper()", "text"),
        ("return 7", "return 8"),
    ],
)
def test_an_edit_to_anything_else_is_not(old, new):
    assert edited(old, new) == []


def test_a_helper_can_move_to_another_module():
    assert edited('BANNED = ["darn"]', "from lists import BANNED", {"lists.py": "BANNED = ['darn']"}) == []


def test_a_module_that_takes_the_place_of_a_library_is_seen():
    assert [each.file for each in edited("return 7", "return 7", {"re.py": "def search(*_): pass"})] == ["re.py"]


def test_an_edit_is_listed_once_with_its_old_and_new_line():
    [found] = edited("LIMIT = 200", "LIMIT = 900", case="expect: {python: ['checks:polite', 'shared.text:tidy']}")
    assert (found.old, found.new) == ("LIMIT = 200", "LIMIT = 900")


@pytest.mark.parametrize("file", ["own/s.py", "own/s/__init__.py", "src/own/s.py"])
@pytest.mark.parametrize(
    ("case", "config"), [("expect: {python: 'own.s:f'}", ""), (CHECK, "judge: {provider: {python: 'own.s:f'}}")]
)
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x = 1", "x = 2"),
        ("x = 1", "x = ("),
        ("x = (", "x = (\n"),
        ("def f(a, a): return 1", "def f(a, a): return 2"),
        pytest.param("f = " + "1 + " * 900 + "1", "f = " + "1 + " * 900 + "2", id="too deep"),
        ("x = 1\ndef f(): return globals()['x']", "x = 2\ndef f(): return globals()['x']"),
    ],
)
def test_the_whole_file_counts_where_the_function_cannot_be_told_from_it(file, case, config, old, new):
    found = said(tree(case, config, {file: old}), tree(case, config, {file: new}))
    assert found == ["the code of `own.s:f` was edited"]


def test_a_module_that_is_used_as_a_whole_counts_as_a_whole():
    check = {"c.py": "import rules\ndef f(name): return getattr(rules, name)"}
    old, new = (tree("expect: {python: 'c:f'}", files=check | {"rules.py": text}) for text in ("a = 1", "a = 2"))
    assert said(old, new) == ["the code of `c:f` was edited"]


def test_a_module_beside_the_scorer_is_followed():
    check = {"evals/c.py": "import sys\nsys.path.insert(0, 'evals')\nfrom rules import f"}
    old, new = (tree("expect: {python: 'evals.c:f'}", files=check | {"evals/rules.py": f"f = {n}"}) for n in (1, 2))
    assert said(old, new) == ["the code of `evals.c:f` was edited"]
