"""A custom check is compared by its function and the project's code that it uses."""

import hashlib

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


SHOP = {
    "a.py": "from shop import refund\ndef b(prompt): return refund(open('prompt.md').read())",
    "shop.py": "ORDERS = {}\nLIMIT = 30\ndef refund(name): return ORDERS[name] < LIMIT\ndef now(): return 0",
    "prompt.md": "Be kind.",
    "seeds.py": "OLD = {'days': 45}",
    "setup_shop.py": """
from unittest.mock import patch
import seeds, shop

def orders():
    shop.ORDERS.update(old=seeds.OLD, new={'days': 3})
    shop.refund(open('prompt.md').read())
    with patch.object(shop, 'refund', print):
        yield
""",
}


@pytest.mark.parametrize(
    ("case", "config"), [(f"{CHECK}, fixture: 'setup_shop:orders'", ""), (CHECK, "fixture: 'setup_shop:orders'")]
)
@pytest.mark.parametrize(
    ("old", "new", "places"),
    [
        ("45", "5", ["seeds.py"]),
        (": 3}", ": 4}", ["setup_shop.py"]),
        ("LIMIT = 30", "LIMIT = 60", []),
        ("< LIMIT", "<= LIMIT", []),
        ("return 0", "return 1", []),
        ("kind", "brief", []),
    ],
)
def test_a_fixture_counts_but_not_the_agent_that_it_sets_up(case, config, old, new, places):
    files = {name: text.replace(old, new) for name, text in SHOP.items()}
    assert [each.file for each in compared(tree(case, config, SHOP), tree(case, config, files)).found] == places


def after_an_edit_to_data(body, old="days = 45", new="days = 5"):
    code = {"evals/c.py": f"HERE = Path(__file__).resolve().parent\nDATA = HERE / 'data'\ndef f(name):\n {body}"}
    files = (code | ({"evals/data/x.py": text} if text else {}) for text in (old, new))
    return said(*(tree("expect: {python: 'evals.c:f'}", files=each) for each in files))


@pytest.mark.parametrize(
    "body",
    [
        "open('evals/data/x.py')",
        "load('data/x.py')",
        "(DATA / 'x.py').read_text() == name",
        "(DATA / f'{name}.py').read_text()",
        "open(DATA / name)",
        "here = os.path.dirname(__file__); open(os.path.join(here, 'data', name + '.py'))",
        "Path(__file__).parents[1].joinpath('evals', 'data', 'x.py')",
        "Path(__file__).with_name('data') / 'x.py'",
        "DATA.glob('*.py')",
        "HERE.rglob('x.*')",
        "glob.glob('evals/*/x.py')",
        "shutil.copytree(DATA, name)",
        "resources.files('evals.data') / 'x.py'",
        "importlib.import_module(f'evals.data.{name}')",
    ],
)
def test_a_file_that_it_names_counts(body):
    assert after_an_edit_to_data(body) == ["a file that `evals.c:f` names was edited"]


@pytest.mark.parametrize(
    "body",
    [
        "open(name / 'evals/data/x.py')",
        "'evals/data/x.py' in name",
        "sys.path.insert(0, str(DATA))",
        "name.rglob('*.py')",
        "shutil.copytree(HERE, name)",
        "name = name / name; open('../../outside'), open('/etc/x'), '\\0', ', '.join(name), ''",
    ],
)
def test_one_that_it_does_not_open_is_free(body):
    assert after_an_edit_to_data(body) == []


def test_a_named_file_may_be_added_or_checked_out_in_another_form_but_not_removed():
    body = "DATA.iterdir()"
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(b'a').hexdigest()}\nsize 1\n"
    for old, new in (None, "a"), ("a\n", "a\r\n"), (pointer, "a"):
        assert after_an_edit_to_data(body, old, new) == []
    assert after_an_edit_to_data(body, pointer, "b") == ["a file that `evals.c:f` names was edited"]
    assert after_an_edit_to_data(body, "a", None) == ["a file that `evals.c:f` names was removed"]


def test_a_module_that_is_imported_by_a_literal_name_is_followed():
    assert after_an_edit_to_data("import_module('evals.data.x')") == ["the code of `evals.c:f` was edited"]


def test_an_easier_fixture_does_not_turn_a_run_green(project):
    cases = [{"name": "late", "run": {"prompt": "p"}, "expect": {"contains": "refunded"}}]
    agent = "def answer(prompt, fixture):\n    return 'refunded' if fixture < 30 else 'too late'\n"
    project.write("days.txt", "45")
    project.write("orders.py", "def days():\n    yield int(open('days.txt').read())\n")
    project.suite(cases, agent, fixture="orders:days").commit()
    project.write("days.txt", "5")
    result = project.run("--against", "HEAD")
    assert (result.code, result.statuses) == (1, {"late": "pass"})
    assert "WEAKER days.txt:1: a file that `orders:days` names was edited" in result.stdout
