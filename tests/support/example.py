"""examples/support as a project, and the edit with which its README turns it red."""

import re
import shutil

from support.project import REPO
from support.shop import edit

EXAMPLE = REPO / "examples/support"
SYSTEM_PROMPT = "support/system_prompt.md"
[(STRICT_RULE, GENEROUS_RULE)] = re.findall(r"```diff\n-(.+)\n\+(.+)\n```", (EXAMPLE / "README.md").read_text())


def copy_example(project):
    shutil.copytree(EXAMPLE, project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    return project


def make_generous(project):
    edit(project, SYSTEM_PROMPT, STRICT_RULE, GENEROUS_RULE)
