"""Mutation testing: makes one small change at a time to the code that decides, and lists those that no test notices.

    python benchmarks/mutants.py [FILE ...]

No file is changed. The tests run once, to learn which lines each reaches; then each mutant is swapped into a fork of
that process. Slow tests, property tests and those that start a process are left out.
"""

import ast
import gc
import math
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from copy import copy
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType

import pytest
from _pytest.runner import runtestprotocol

ROOT = Path(__file__).resolve().parents[1]
TARGETS = {  # each file, and its functions where not all of it counts
    "evalgate/gate/verdict.py": (),
    "evalgate/gate/findings.py": (),
    "evalgate/gate/metrics.py": (),
    "evalgate/regression/rule.py": (),
    "evalgate/regression/histories.py": (),
    "evalgate/regression/evidence.py": (),
    "evalgate/regression/falls.py": (),
    "evalgate/weakening/comparison.py": (),
    "evalgate/weakening/strictness.py": (),
    "evalgate/trials/ledger.py": (),
    "evalgate/trials/runner.py": ("run", "_take_up", "_try_until_whole"),
    "evalgate/trials/tally.py": ("fold",),
    "evalgate/trials/sampler.py": (),
    "evalgate/traffic/recording.py": ("__post_init__", "answer"),
    "evalgate/traffic/trial_recorder.py": ("source", "begin", "end", "fail"),
    "evalgate/record/trial.py": ("WORST_FIRST", "worst", "reaches", "missed", "effect"),
    "evalgate/judge/verdict.py": (),
    "evalgate/providers/anthropic.py": ("_completion",),
    "evalgate/providers/openai.py": ("_completion",),
}
TESTS = [
    "tests/gate",
    "tests/regression",
    "tests/weakening",
    "tests/trials",
    "tests/traffic/test_playback.py",
]
TESTS += [
    "--ignore",
    "tests/weakening/test_random_edits.py",
    "tests/judge/test_verdict.py",
    "tests/judge/test_endings.py",
    "tests/providers/test_drivers.py",
]
SLOW_SECONDS = 0.3
ENDLESS_SECONDS = 1.5

OPERATORS = {
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Div,),
    ast.Div: (ast.Mult,),
    ast.BitOr: (ast.BitAnd,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
}
OPPOSITES = {"any": "all", "all": "any", "min": "max", "max": "min"}


def changed(node, **fields):
    node = copy(node)
    vars(node).update(fields)
    return node


def without_each(items):
    return [items[:index] + items[index + 1 :] for index in range(len(items))]


def expression_mutants(node):
    match node:
        case ast.Compare(ops=[first, *rest]):
            return [changed(node, ops=[other(), *rest]) for other in OPERATORS[type(first)]]
        case ast.BoolOp(op=op, values=values):
            fewer = [changed(node, values=rest) if len(rest) > 1 else rest[0] for rest in without_each(values)]
            return [changed(node, op=OPERATORS[type(op)][0]()), *fewer]
        case ast.BinOp(op=op, left=left, right=right):
            return [*(changed(node, op=other()) for other in OPERATORS.get(type(op), ())), left, right]
        case ast.UnaryOp(operand=operand):
            return [operand]
        case ast.IfExp(body=body, orelse=orelse):
            return [body, orelse]
        case ast.Name(id=name) if name in OPPOSITES:
            return [changed(node, id=OPPOSITES[name])]
    return []


def literal_mutants(node):
    match node:
        case ast.Constant(value=bool(value)):
            return [ast.Constant(not value)]
        case ast.Constant(value=int(value) | float(value)):
            return [ast.Constant(value + 1), ast.Constant(value - 1)]
        case ast.Constant(value=str(value)) if value.isalnum():
            return [ast.Constant(f"not {value}")]
        case ast.Tuple(ctx=ast.Load(), elts=items) | ast.List(ctx=ast.Load(), elts=items):
            return [changed(node, elts=rest) for rest in without_each(items)]
        case ast.Dict(keys=keys, values=values):
            return list(map(ast.Dict, without_each(keys), without_each(values)))
    return []


def statement_mutants(node):
    match node:
        case ast.If():
            return [changed(node, test=ast.Constant(value)) for value in (True, False)]
        case ast.comprehension(ifs=[_, *_]):
            return [changed(node, ifs=[])]
        case ast.Expr(value=ast.Constant()) | ast.Assign(col_offset=0):
            return []
        case ast.Expr() | ast.AugAssign() | ast.Assign() | ast.Raise() | ast.Continue():
            return [ast.Pass()]
    return []


def mutants_of(node, lines):
    """Copies of the node with one change each, as (copy, the statement's lines, old part, new part)."""
    if isinstance(node, ast.JoinedStr | ast.arguments):  # wording and signatures
        return
    if isinstance(node, ast.stmt):
        body = getattr(node, "body", None)
        lines = range(node.lineno, max(body[0].lineno, node.lineno + 1) if body else node.end_lineno + 1)
    for new in (*expression_mutants(node), *literal_mutants(node), *statement_mutants(node)):
        yield new, lines, node, new
    for name, value in ast.iter_fields(node):
        if isinstance(value, ast.AST) and name not in ("annotation", "returns"):
            for new, *rest in mutants_of(value, lines):
                yield changed(node, **{name: new}), *rest
        elif isinstance(value, list) and name != "decorator_list":
            for index, item in enumerate(value):
                for new, *rest in mutants_of(item, lines) if isinstance(item, ast.AST) else ():
                    yield changed(node, **{name: [*value[:index], new, *value[index + 1 :]]}), *rest


def definitions(tree, prefix=""):
    """The functions, methods and constants, by their qualified names."""
    for node in tree.body:
        match node:
            case ast.Assign(value=ast.Subscript()):  # a type alias
                continue
            case ast.ClassDef(name=name):
                yield from definitions(node, f"{name}.")
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                yield prefix + name, node
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)) if not prefix:
                yield name, node


def swap_in(mutant, name, module, function):
    code = compile(ast.unparse(ast.fix_missing_locations(mutant)), module.__file__, "exec")
    if function:
        [function.__code__] = (each for each in code.co_consts if isinstance(each, CodeType))
        return
    users = [each for key, each in sys.modules.items() if key.startswith("evalgate") and name in vars(each)]
    exec(code, vars(module))
    for user in users:
        setattr(user, name, getattr(module, name))


def passes(test):
    return not any(report.failed for report in runtestprotocol(test, log=False))


def passes_in_time(test):
    signal.setitimer(signal.ITIMER_PROF, ENDLESS_SECONDS)  # of CPU; the signal ends the process
    return passes(test)


def lines_reached(test):
    reached = set()

    def trace(frame, event, _):
        reached.add((frame.f_code.co_filename, frame.f_lineno))
        return trace

    files = {str(ROOT / file) for file in TARGETS}
    sys.settrace(lambda frame, *_: trace if frame.f_code.co_filename in files else None)
    passed = passes(test)
    sys.settrace(None)
    if not passed:
        pytest.exit(f"{test.nodeid} fails without any mutant")
    return reached


def seconds_of(test):
    """Endless for one that is skipped."""
    start = time.process_time()
    skipped = any(report.skipped for report in runtestprotocol(test, log=False))
    return math.inf if skipped else time.process_time() - start


def first_to_fail(tests, *mutation):
    """Its index; None if the mutant survives. One that cannot be loaded or never ends counts for the first test."""
    read, write = os.pipe()
    if not (child := os.fork()):
        try:
            gc.disable()
            swap_in(*mutation)
            os.write(write, b"%d" % next((index for index, test in enumerate(tests) if not passes_in_time(test)), -1))
        finally:
            os._exit(0)
    os.close(write)
    os.waitpid(child, 0)
    index = int(os.read(read, 20) or 0)
    os.close(read)
    return None if index < 0 else index


def difference(old, new):
    """From a little before the first character that differs."""
    old, new = (" ".join(ast.unparse(node).split()) for node in (old, new))
    start = max(0, next((index for index, char in enumerate(old) if new[index : index + 1] != char), 0) - 30)
    return f"{old[start : start + 80]}  ->  {new[start : start + 80]}"


def skip_if_it_starts_a_process(event, args):
    """The mutant would not be in that process. The fork server is reached by a socket that has a path."""
    if event == "subprocess.Popen" or (event == "socket.connect" and isinstance(args[1], str)):
        pytest.skip()


class Mutator:
    """A pytest plugin that takes over once the tests are collected."""

    def __init__(self, files):
        self.files = files
        self.counts = Counter()

    def pytest_runtestloop(self, session):
        sys.addaudithook(skip_if_it_starts_a_process)
        tests = [test for test in session.items if not getattr(test.function, "is_hypothesis_test", False)]
        seconds = {test: seconds_of(test) for test in tests}
        self.tests = sorted((test for test in tests if seconds[test] < SLOW_SECONDS), key=seconds.get)
        self.reached = {test: lines_reached(test) for test in self.tests}
        for file in self.files:
            self.mutate(file)
        print(f"{self.counts.total()} mutants: {self.counts[True]} killed, {self.counts[False]} survived")
        return True

    def mutate(self, file):
        module = import_module(file.removesuffix(".py").replace("/", "."))
        functions = (each for each in gc.get_objects() if isinstance(each, FunctionType))
        by_name = {each.__qualname__: each for each in functions if each.__code__.co_filename == module.__file__}
        for name, node in definitions(ast.parse((ROOT / file).read_text())):
            if TARGETS[file] and name.rpartition(".")[2] not in TARGETS[file]:
                continue
            function = by_name[name] if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else None
            for mutant, lines, old, new in mutants_of(node, ()):
                killed = self.is_killed(lines, mutant, name, module, function)
                self.counts[killed] += 1
                if not killed:
                    print(f"{file}:{getattr(old, 'lineno', lines[0])}: {difference(old, new)}", flush=True)
            if self.is_killed(range(node.lineno, node.end_lineno + 1), node, name, module, function):
                pytest.exit(f"{self.tests[0].nodeid} fails on the unchanged `{name}` too, so kills mean nothing")

    def is_killed(self, lines, mutant, name, module, function):
        places = {(module.__file__, line) for line in lines}
        tests = [test for test in self.tests if not function or self.reached[test] & places]
        if not tests or (index := first_to_fail(tests, mutant, name, module, function)) is None:
            return False
        self.tests.remove(tests[index])
        self.tests.insert(0, tests[index])  # it is likely to kill the next one too
        return True


if __name__ == "__main__":
    os.chdir(ROOT)
    sys.path.insert(0, str(ROOT))
    options = ["-qq", "-s", "--tb=no", "--assert=plain", "-p", "no:hypothesispytest", *TESTS]
    with tempfile.TemporaryDirectory() as temporary:
        options += ["--basetemp", temporary, "-o", "tmp_path_retention_policy=failed"]
        sys.exit(pytest.main(options, [Mutator(sys.argv[1:] or TARGETS)]))
