"""Importing this does what every command would otherwise do first: imports, and building pydantic's validators."""

import gc
from importlib import import_module
from pkgutil import walk_packages

import evalgate
from evalgate.common.shapes import Shape
from evalgate.record import folder
from evalgate.reports import html

for library in ("support.forked", "anthropic", "genai_prices.data", "httpx2", "httpcore2", "jsonschema", "regex"):
    import_module(library)
for module in walk_packages(evalgate.__path__, "evalgate."):
    if not any(part in module.name for part in ("__main__", ".child", "pytest_plugin")):
        import_module(module.name)


def _build(shape):
    for each in shape.__subclasses__():
        each.model_rebuild(raise_errors=False)
        _build(each)


_build(Shape)
for kind in (folder.Run, folder.Trial, folder.CaseResult, folder.Entry, folder._CaseFile):
    folder._schema(kind)
html._transcripts()
gc.freeze()
