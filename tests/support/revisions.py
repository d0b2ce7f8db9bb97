"""Small suites that exist only in memory, and what the guard says of a pair of them."""

from pathlib import Path

from evalgate.suite.loader import load_suite
from evalgate.suite.trees import Revision
from evalgate.weakening.comparison import compare_with

CHECK = "expect: {contains: a}"


def revision(texts):
    return Revision("base", Path.cwd(), texts, lambda name: texts[name].encode())


def tree(case=CHECK, config="", files=None):
    """`case` is the keys of one case, or a list of whole cases."""
    run = "" if "run:" in case else "run: {prompt: p},"
    texts = {
        "evalgate.yaml": f"evals: {{agent: 'a:b', {config}}}",
        "evals/cases.yaml": case if case.startswith("[") else f"[{{name: c, {run} {case}}}]",
        **(files or {}),
    }
    return revision(texts)


def compared(old, new):
    return compare_with(load_suite(None, new), old)


def said(old, new):
    return [each.message.removeprefix("`c`: ") for each in compared(old, new).found]
