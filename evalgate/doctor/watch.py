"""Whether `watch` covers the Python code that the agent uses."""

from collections.abc import Iterator

from evalgate.agents.python import PythonAgent
from evalgate.baseline.scorers.project import Project
from evalgate.common.files import display
from evalgate.common.project import module_folders
from evalgate.common.text import count, listing
from evalgate.doctor.finding import Finding
from evalgate.suite.config import Config
from evalgate.suite.trees import Disk
from evalgate.watch.sources import own_files, watched_files


def examine_watch(config: Config) -> Iterator[Finding]:
    if not config.watch:
        return
    watched = set(own_files(config)).union(*watched_files(config).values())
    used = set()
    if isinstance(config.agent, PythonAgent):
        code = Project(Disk(), module_folders(config.root)).code_of(config.agent.python)
        used = {definition.file for definition in code}
    if unwatched := sorted(map(display, used - watched)):
        message = f"The agent uses {listing(unwatched, 10)}, where a change would get the baseline's replies."
        yield Finding("problem", message, "Add a pattern for each to `watch`.")
    else:
        yield Finding("ok", f"It covers {count(len(watched), 'file')}.")
