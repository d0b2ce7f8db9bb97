"""Which runs a question is about: those that were asked for, or those that tell the story of one branch."""

from dataclasses import dataclass

_BEFORE = "({order}) < (SELECT {order} FROM runs WHERE id = :before)"


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The runs that were asked for. What is None narrows nothing."""

    suite: str | None = None
    branch: str | None = None
    before: str | None = None  # a run's id
    trends: bool = False  # only fresh runs: no shard, comparison, regrading or `--failed`

    @property
    def order(self) -> tuple[str, ...]:
        return ("placed", "started", "id") if self.trends else ("started", "id")

    @property
    def conditions(self) -> list[str]:
        """In SQL, with this object's fields as the parameters."""
        given = {
            "in_trends = 1": self.trends or None,
            "suite = :suite": self.suite,
            "branch = :branch": self.branch,
            _BEFORE.format(order=", ".join(self.order)): self.before,
        }
        return [sql for sql, value in given.items() if value is not None]


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """The runs of one branch, which say how its code fared. Runs made on no branch are a lineage too."""

    suite: str
    branch: str | None
    base: str | None  # the suite's base branch
    before: str | None = None
    pull_request: int | None = None  # a side branch's latest; an earlier one only had the same branch name
    forked: str | None = None  # when a side branch first ran
    inherited: bool = False  # whether a side branch's runs are followed by the base branch's from before it forked

    order = Scope(trends=True).order

    @property
    def conditions(self) -> list[str]:
        on_base = "branch IS :base AND pull_request IS NULL"
        own = "branch IS :branch AND coalesce(pull_request, :pull_request) IS :pull_request"
        branch = f"({own} OR {on_base} AND placed < :forked)" if self.inherited else own
        return [*Scope(suite=self.suite, before=self.before, trends=True).conditions, branch]
