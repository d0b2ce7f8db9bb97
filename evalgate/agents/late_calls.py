"""The model calls that a started server makes after a trial's last response. They are neither sent nor checked."""

from dataclasses import dataclass, field

from evalgate.record.run import Reason

UNCHECKED = Reason(
    kind="unknown",
    message=(
        "The server called its model after a trial's last response. That call was not sent, so no check saw which "
        "tools it would have used. Have the server finish its work before it responds, or turn its background jobs "
        "off in `start`."
    ),
)


@dataclass
class LateCalls:
    is_sure: bool = False
    # The first prompts of the trials that met a call of unknown origin. It was an earlier trial's, unless their redo,
    # on a new server, makes such a call too.
    doubts: set[str] = field(default_factory=set)

    @property
    def were_made(self) -> bool:
        return self.is_sure or bool(self.doubts)
