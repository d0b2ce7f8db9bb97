"""Finished runs made up from short descriptions, stored as the pipeline stores them."""

import random
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from hashlib import sha1

from evalgate.history.store import remember
from evalgate.record.folder import RUNS_DIR, RunFolder
from evalgate.record.reply import Message, Reply, Turn
from evalgate.record.run import CaseResult, Conditions, Metric, Policy, Reason, Run, Selection
from evalgate.record.traffic import CaseTraffic, RunTraffic
from evalgate.record.trial import CheckResult, Spend, Trial

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def check(status, **fields):
    given = {"check": "contains", "metric": "containment", "message": 'expected "refund"', "file": "cases.yaml"}
    return CheckResult(**given | {"line": 7, "status": status, "score": float(status == "pass")} | fields)


def case(name, outcomes, **fields):
    """`outcomes` has a `1` or `0` for each trial, or is `E` for an error."""
    status = "error" if outcomes == "E" else "fail" if "0" in outcomes else "pass"
    counts = {"trials": len(outcomes), "passed": outcomes.count("1"), "outcomes": outcomes.strip("E")}
    given = {"status": status, "checks": [check(status)], "file": "cases.yaml", "line": 3, "output": f"about {name}"}
    return CaseResult(name=name, **counts | given | fields)


def trial(name, status="pass", output="hello", number=1, **fields):
    turns = [Turn(Message("user", f"ask {name}"), Reply(output))]
    return Trial(case=name, trial=number, status=status, **{"turns": turns, "checks": [check(status)]} | fields)


def run(number, cases, conditions=None, **fields):
    """Run `r<number>`, that many hours in, at `c<number>` of one line of commits. `cases` may be outcomes by name."""
    if isinstance(cases, dict):
        cases = [case(name, outcomes) for name, outcomes in cases.items()]
    missed = [each.name for each in cases if each.status != "pass"]
    verdict = "error" if all(each.status == "error" for each in cases) else "fail" if missed else "pass"
    passed = len(cases) - len(missed)
    metric = Metric(score=passed / len(cases), threshold=1.0, status=verdict, passed=passed, failed=len(missed))
    where = {"commit": f"c{number}", "branch": "main", "agent": "a:b"} | (conditions or {})
    if numbered := re.fullmatch(r"c(\d+)", where["commit"] or ""):
        where.setdefault("previous", f"c{int(numbered[1]) - 1}")
    given = {
        "id": f"r{number}",
        "suite": "support",
        "verdict": verdict,
        "started": START + timedelta(hours=number),
        "conditions": Conditions(**where),
        "metrics": {"containment": metric},
        "reasons": [Reason(kind="threshold", message="containment is under 1", cases=missed)] if missed else [],
    }
    record = Run(cases=cases, **given | fields)
    named = {name for reason in record.reasons for name in reason.cases if record.verdict != "pass"}
    record.cases = [replace(each, blocking=each.blocking or each.name in named) for each in cases]
    return record


def write(record, path, trials=None):
    folder = RunFolder(path)
    path.mkdir(parents=True, exist_ok=True)
    folder.write_run(record)
    folder.trials_jsonl.unlink(missing_ok=True)
    folder.trials_jsonl.touch()
    for each in trials if trials is not None else (trial(c.name, c.status, c.output) for c in record.cases):
        folder.add_trials([each])
    folder.end_recording()
    return folder


def store(record, path=None, trials=None):
    """Write the run's folder, and add it to the working directory's history."""
    folder = write(record, path or RUNS_DIR / record.id, trials)
    remember(record, folder)
    return folder


STEADY = ["order_status", "change_address", "gift_card_balance", "cancel_before_shipping"]
BROKEN = ["refund_damaged_item", "refund_outside_the_window_for_a_member", "refund_outside_the_window_for_a_guest"]
FLAKY = {"escalate_angry_customer": 0.3, "shipping_times": 0.12}
SUBJECTS = ["Tidy the README", "Add the gift card tool", "Shorten the system prompt", "Bump the SDK", "Cache lookups"]


def busy_history(runs):
    """Main with flaky cases, side branches, a run of one case, an outage and then a break that a side branch mends."""
    chance, outage, break_at = random.Random(3), runs - 6, runs - 5
    for number in range(runs):
        aside, partial = number % 5 == 2 or number == runs - 1, number == runs - 2
        is_broken = number >= break_at and not aside
        outcomes = dict.fromkeys(STEADY, "111") | dict.fromkeys(BROKEN, "000" if is_broken else "111")
        outcomes |= {name: "".join(str(int(chance.random() > rate)) for _ in "123") for name, rate in FLAKY.items()}
        if number == outage:
            outcomes = dict.fromkeys(outcomes, "E")
        tokens = chance.randrange(5000, 7000) + 60 * number
        spends = {
            "agent_spend": Spend(calls=3, tokens=tokens, cost_usd=tokens * (1e-6 if number >= break_at else 3e-6)),
            "judge_spend": Spend(calls=3, tokens=900, cost_usd=0.004),
        }
        conditions = {
            "commit": sha1(b"%d" % number).hexdigest(),
            "previous": sha1(b"%d" % (number - 1)).hexdigest(),
            "subject": "Try the smaller model" if number == break_at else SUBJECTS[number % 5],
            "author": chance.choice(["Ada", "Lin", "Noor"]),
            "repository": "https://github.com/acme/shop",
            "agent_model": "small" if number >= break_at else "large",
            "config_digest": str(number > runs // 3),
        } | ({"branch": f"topic-{number}", "pull_request": 100 + number} if aside else {})
        names = STEADY[:1] if partial else list(outcomes)
        record = run(
            number,
            [case(name, outcomes[name], **spends) for name in names],
            conditions,
            started=START + timedelta(hours=19 * number),
            seconds=len(names) * chance.uniform(4, 5),
            selection=Selection(names=names if partial else []),
            policy=Policy(base=not (aside or partial)),
        )
        if number == outage:
            record.metrics, record.reasons = {}, [Reason(kind="error", message="9 cases ended in an error: HTTP 529.")]
        else:
            score = sum(each.passed for each in record.cases) / (3 * len(names))
            record.verdict = "pass" if score >= 0.8 else "fail"
            record.metrics = {"containment": Metric(score=score, threshold=0.8, status=record.verdict)}
            record.reasons = [Reason(kind="regression", message="3 cases regressed.")] * (score < 0.8)
        if aside:
            record.traffic = RunTraffic(mode="replay", recorded=START)
            record.cases[0].traffic = CaseTraffic(saved_usd=chance.uniform(0.1, 0.2))
        store(record)
