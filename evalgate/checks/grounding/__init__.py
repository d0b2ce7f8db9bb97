"""Grounding without a model: is what the agent states found in what it was given?"""

from evalgate.checks.base import DirectCheck, Outcome, Subject, Yes

__all__ = ["Grounded"]


class Grounded(DirectCheck):
    """What the output states is supported by the tool results, the context and what the user said. No model call."""

    key = "grounded"
    default_metric = "grounding"
    default_at_least = 0.7
    special_modifiers = frozenset({"scope"})

    value: Yes

    def score(self, subject: Subject) -> Outcome:
        # Compiling their patterns would slow every run that has no such check.
        from evalgate.checks.grounding.evidence import Evidence
        from evalgate.checks.grounding.scoring import score

        output = subject.text(self.modifiers.scope)
        all_said = Subject([*subject.earlier, *subject.turns]).text("conversation")
        return score(output, Evidence.of(subject), said_before=all_said.removesuffix(output))
