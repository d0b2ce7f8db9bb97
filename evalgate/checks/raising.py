"""The check for an agent that is meant to raise an exception."""

import re
from typing import Annotated

from pydantic import AfterValidator

from evalgate.checks.base import EXCERPT, DirectCheck, Outcome, Subject
from evalgate.common.text import quote
from evalgate.record.reply import Reply


def _class_name(name: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*", name) or name.lower() in ("true", "false"):
        raise ValueError(f"expected the name of an exception, such as ValueError, got {quote(name, 60)}")
    return name


class Raises(DirectCheck):
    """The agent raises this exception, or one that inherits from it. The checks beside it read its message."""

    key = "raises"
    default_metric = "exceptions"
    value: Annotated[str, AfterValidator(_class_name)]

    def expects(self, reply: Reply) -> bool:
        """Whether the reply is this exception. Only package and class are compared, as packages re-export classes."""
        wanted = self.value.split(".")
        paths = (name.split(".") for name in reply.raised)
        return any(path[-1] == wanted[-1] and (len(wanted) == 1 or path[0] == wanted[0]) for path in paths)

    def score(self, subject: Subject) -> Outcome:
        reply = subject.turns[-1].reply
        if self.expects(reply):
            return Outcome(1)
        got = f"`{reply.raised[0]}`:" if reply.raised else "the reply"
        return Outcome(0, f"expected the agent to raise `{self.value}`\ngot {got} {quote(reply.output, EXCERPT)}")
