"""The check that compares meanings by their embeddings."""

from evalgate.checks.base import EXCERPT, Check, Context, Outcome, Service
from evalgate.common.text import quote, score_text
from evalgate.parsing.shapes import Text


class SimilarTo(Check):
    """The cosine between the output's embedding and this reference's is at least `at_least`."""

    key = "similar_to"
    default_metric = "similarity"
    default_at_least = 0.7

    value: Text

    @property
    def needs(self) -> frozenset[Service]:
        return frozenset({"embedder"})

    async def evaluate(self, context: Context) -> Outcome:
        output = context.masked.output
        cosine = await context.similarity(output, self.value)
        expected = f"expected a similarity of at least {self.at_least:g} to {quote(self.value, EXCERPT)}"
        return Outcome(cosine, f"{expected}\ngot {score_text(cosine, self.at_least)} for {quote(output, EXCERPT)}")
