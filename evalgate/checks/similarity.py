"""The check that compares meanings by their embeddings."""

from evalgate.checks.base import Check
from evalgate.parsing.shapes import Text


class SimilarTo(Check):
    """The cosine between the output's embedding and this reference's is at least `at_least`."""

    key = "similar_to"
    default_metric = "similarity"
    default_at_least = 0.7

    value: Text
