"""Grounding without a model: is what the agent states found in what it was given?"""

from evalgate.checks.base import DirectCheck, Outcome, Subject, Yes
from evalgate.checks.unreadable import require_evidence, require_readable_evidence

__all__ = ["Grounded"]


class Grounded(DirectCheck):
    """What the output states is supported by the tool results, the context and what the user said. No model call."""

    key = "grounded"
    default_metric = "grounding"
    default_at_least = 0.7
    can_be_slow = True
    special_modifiers = frozenset({"scope"})

    value: Yes

    def score(self, subject: Subject) -> Outcome:
        from evalgate.checks.grounding.agreement import records_of
        from evalgate.checks.grounding.scoring import read_conversation, score  # its patterns are slow to compile

        turns = [*subject.earlier, *subject.turns]
        require_evidence(turns)
        subject.require_an_answer(self.scope)
        outcome = score(subject.text(self.modifiers.scope), *read_conversation(turns), records_of(turns))
        if outcome.score < self.at_least:
            calls = (call for turn in turns for call in turn.reply.tool_calls or ())
            require_readable_evidence(outcome.message, calls, reads_images=False)
        return outcome
