"""What shows only across trials: which models the agent used, and which tools it called."""

from dataclasses import dataclass, field

from evalgate.record.trial import Trial
from evalgate.suite.tool_names import CalledTools


@dataclass
class Sightings:
    models: set[str] = field(default_factory=set)
    tools: CalledTools = field(default_factory=CalledTools)

    def add(self, trial: Trial) -> None:
        for turn in (turn for each in (*trial.earlier, trial) for turn in each.turns):
            self.models.update(filter(None, [turn.reply.model, *turn.reply.usage_by_model]))
            self.tools.add(turn.reply.tool_calls)
