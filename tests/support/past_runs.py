"""Finished runs made up from short descriptions, stored as the pipeline stores them."""

from datetime import UTC, datetime, timedelta

from evalgate.history.store import remember
from evalgate.record.folder import RUNS_DIR, RunFolder
from evalgate.record.reply import Message, Reply, Turn
from evalgate.record.run import CaseResult, Conditions, Metric, Reason, Run
from evalgate.record.trial import CheckResult, Trial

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
    """Run `r<number>`, at commit `c<number>`, that many hours in. `cases` is a list, or outcomes by name."""
    if isinstance(cases, dict):
        cases = [case(name, outcomes) for name, outcomes in cases.items()]
    missed = [each.name for each in cases if each.status != "pass"]
    verdict = "fail" if missed else "pass"
    passed = len(cases) - len(missed)
    metric = Metric(score=passed / len(cases), threshold=1.0, status=verdict, passed=passed, failed=len(missed))
    given = {
        "id": f"r{number}",
        "suite": "support",
        "verdict": verdict,
        "started": START + timedelta(hours=number),
        "conditions": Conditions(**{"commit": f"c{number}", "branch": "main", "agent": "a:b"} | (conditions or {})),
        "metrics": {"containment": metric},
        "reasons": [Reason(kind="threshold", message="containment is under 1", cases=missed)] if missed else [],
    }
    return Run(cases=cases, **given | fields)


def write(record, path, trials=None):
    folder = RunFolder(path)
    path.mkdir(parents=True, exist_ok=True)
    folder.write_run(record)
    folder.trials_jsonl.unlink(missing_ok=True)
    folder.trials_jsonl.touch()
    for each in trials if trials is not None else (trial(c.name, c.status, c.output) for c in record.cases):
        folder.add_trial(each)
    folder.end_recording()
    return folder


def store(record, path=None, trials=None):
    """Write the run's folder, and add it to the working directory's history."""
    folder = write(record, path or RUNS_DIR / record.id, trials)
    remember(record, folder)
    return folder
