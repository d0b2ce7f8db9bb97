"""The workflows in the docs."""

import re

from support.project import REPO


def workflows_in(text):
    """A block that begins with `jobs:` takes the rest from the guide's workflow."""
    start = re.search(r"```yaml\n(.*?\n)jobs:", (REPO / "docs/guide/gate.md").read_text(), re.S)[1]
    for block in re.findall(r"^```yaml\n(.*?)^```", text, re.M | re.S):
        if re.search(r"^jobs:", block, re.M):
            yield start + block if block.startswith("jobs:") else block
