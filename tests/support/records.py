"""Run records built by hand or drawn at random, for the gate and the reports."""

from datetime import UTC, date, datetime

from hypothesis import strategies as st

from evalgate.gate.verdict import decide
from evalgate.record.run import CaseResult, Policy, Quarantine, Run, Threshold, Weakening
from evalgate.record.trial import CheckResult, worst

TODAY = datetime(2027, 1, 15, tzinfo=UTC)
QUARANTINED = Quarantine(until=date(2027, 1, 15), reason="flaky upstream")
WEAKENING = Weakening(message="`a`: `contains` was changed", old="x", new="y", file="evals/cases.yaml", line=4)

HOSTILE = st.lists(
    st.sampled_from(
        [
            *("::error::x", "\n::set-output name=a::b", "\r::add-mask::x", "\n\u00a0::warning::x", "##[error]x", "%0A"),
            *("\x1b[2J", "\x00", "\x9b", "\u202e", "\ufffe", "]]>", "<![CDATA[", "&#0;", "</testcase>"),
            *("<script>alert(1)</script>", "<img src=x>", "</details>", "<!--", "![a](http://x.test/a.png)"),
            *("@octocat", "@org/team", "#12", "GH-12", "www.x.test", "a@x.test", "[a](b)", "$a$", "**", "_", "~~"),
            *("`", "``", "```", "\n```\n", "~~~", "|", "\\", "\n", "\n\n", "\n# ", "\n---\n", " ", "(", ")", "word"),
        ]
    )
    | st.text(max_size=4),
    max_size=10,
).map("".join)


def check(status="pass", score="by status", metric="containment", **fields):
    score = {"pass": 1.0, "fail": 0.0}.get(status) if score == "by status" else score
    fields = {"check": "contains", "message": "expected a\ngot b", "file": "evals/cases.yaml", "line": 4, **fields}
    return CheckResult(metric=metric, status=status, score=score, **fields)


def case(name, *checks, **fields):
    status = "error" if fields.get("error") or fields.get("unfinished") else worst(each.effect for each in checks)
    fields = {"file": "evals/cases.yaml", "line": 1, "trials": 1, "passed": int(status == "pass"), **fields}
    return CaseResult(name=name, status=status, checks=list(checks), **fields)


def decided(*cases, thresholds=None, policy=None, **fields):
    placed = {name: Threshold(value=value, file="evalgate.yaml", line=3) for name, value in (thresholds or {}).items()}
    fields = {"id": "r1", "suite": "support", "started": TODAY, **fields}
    run = Run(cases=list(cases), policy=Policy(thresholds=placed, **(policy or {})), **fields)
    decide(run)
    return run


METRICS = st.sampled_from(["containment", "tool_use", "tone"])
THRESHOLDS = st.dictionaries(METRICS, st.sampled_from([0, 0.3, 0.5, 0.8, 1]))


@st.composite
def checks(draw):
    status = draw(st.sampled_from(["pass"] * 12 + ["fail"] * 4 + ["error", "unknown", "skipped"]))
    score = draw(
        st.sampled_from({"pass": [1.0, 1.0, 0.7], "fail": [0.0, 0.5], "skipped": [None, 0.0]}.get(status, [None]))
    )
    role = draw(st.sampled_from([{}] * 5 + [{"soft": True}, {"gate": True}]))
    return check(status, score, draw(METRICS), weight=draw(st.sampled_from([1.0, 3.0])), **role)


@st.composite
def cases(draw):
    drawn = draw(st.lists(st.lists(checks(), min_size=1, max_size=3), min_size=1, max_size=5))
    return [
        case(
            f"c{position}", *its_checks, position=position, quarantine=draw(st.sampled_from([None] * 7 + [QUARANTINED]))
        )
        for position, its_checks in enumerate(drawn)
    ]
