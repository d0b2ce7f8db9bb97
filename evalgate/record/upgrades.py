"""What earlier releases stored, as today's record. Nothing else knows how they stored it."""

from evalgate.record.reply import Json

_STEPS = {
    "began": ("restart", "session_id"),
    "result": ("position", "result"),
    "ending": ("error", "log", "unanswered"),
}


def upgrade_run(run: Json) -> Json:
    run.setdefault("may_have_regressed", run.get("uncleared", False))
    for case in run.get("cases", ()):
        if "origin" not in case:
            traffic = case.get("traffic") or {}
            source = "continued" if traffic.get("replayed") or traffic.get("continued") else "live"
            case["origin"] = _origin(case.get("reused") == case["trials"], traffic, source)
        for history in filter(None, (case.get("history"), case.get("baseline"))):
            upgrade_history(history)
    for history in run.get("unselected", {}).values():
        upgrade_history(history)
    return run


def upgrade_history(history: Json) -> Json:
    """The first release kept no outcomes by check. A check passed whenever its case did or its metric scored 1."""
    if history.get("checks") or history.get("demands"):
        return history
    outcomes, scores = history["outcomes"], history.get("scores", {})
    checks = {"*": "1" * len(outcomes) if scores else outcomes}
    for metric, row in scores.items():
        full = "".join("1" if score == 1 else "0" for score in row).rjust(len(outcomes), "0")
        checks[f"*{metric}"] = "".join(map(max, outcomes, full))
    failing = [key for key, each in checks.items() if each == outcomes or 2 * each.count("1") < len(each)]
    history["checks"], history["broken_checks"] = checks, failing if history.get("broken") else []
    return history


def upgrade_trial(trial: Json) -> Json:
    traffic = trial.get("traffic") or {}
    trial.setdefault("origin", _origin(trial.get("reused", False), traffic, traffic.get("source", "live")))
    trial.setdefault("purpose", "planned" if trial.get("planned", True) else "confirm")
    if "payments" not in trial and trial["origin"] == "live":
        trial["payments"] = [
            *(_payment("agent", turn["reply"]) for turn in trial.get("turns", ())),
            *(_payment("judge", ruling) for ruling in trial.get("rulings", ()) if ruling.get("usage")),
        ]
    if trial.get("retried") and not trial.get("earlier"):  # only the errors of the earlier tries were kept
        trial["earlier"] = [
            {"restart": "retry" if index else None, "ended": True, "error": error}
            for index, error in enumerate(trial["retried"])
        ]
        trial["restart"] = "retry"
    for check in trial.get("checks", ()):
        if check["message"] == "left out by --no-judge":
            check["skip"] = "no_judge"
    return trial


def upgrade_entry(entry: Json) -> Json:
    if "step" in entry:
        return entry
    step = {key: value for key, value in entry.items() if key not in ("trial", "purpose")}
    for key in step.keys() & _STEPS:
        step = dict(zip(_STEPS[key], step[key], strict=False))
    return {**entry, "step": step}


def _origin(is_reused: bool, traffic: Json, source: str) -> str:
    return "reused" if is_reused else "repeated" if traffic.get("repeats_baseline") else source


def _payment(role: str, spender: Json) -> Json:
    return {"role": role, **{key: spender.get(key) for key in ("model", "usage", "cost_usd")}}
