"""The tables of checks and of agents name their classes in text, so nothing else would notice a slip."""

from importlib import import_module
from pkgutil import walk_packages

from evalgate import agents, checks
from evalgate.agents.base import Agent
from evalgate.checks.base import Check


def classes_of(package, base):
    modules = [import_module(each.name) for each in walk_packages(package.__path__, f"{package.__name__}.")]
    return {
        each
        for module in modules
        for each in vars(module).values()
        if isinstance(each, type(base)) and issubclass(each, base)
    }


def test_every_check_is_listed_under_its_own_key():
    written = {each.key: each for each in classes_of(checks, Check) if "key" in vars(each) and not each.implicit}
    assert dict(checks.CHECKS) == written


def test_every_kind_of_agent_is_listed_under_its_own_key():
    assert dict(agents.AGENTS) == {each.kind: each for each in classes_of(agents, Agent) if "kind" in vars(each)}
