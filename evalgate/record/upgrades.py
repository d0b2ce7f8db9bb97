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
    return run


def upgrade_trial(trial: Json) -> Json:
    traffic = trial.get("traffic") or {}
    trial.setdefault("origin", _origin(trial.get("reused", False), traffic, traffic.get("source", "live")))
    trial.setdefault("purpose", "planned" if trial.get("planned", True) else "confirm")
    if "payments" not in trial and trial["origin"] == "live":
        trial["payments"] = [
            *(_payment("agent", turn["reply"]) for turn in trial.get("turns", ())),
            *(_payment("judge", ruling) for ruling in trial.get("rulings", ()) if ruling.get("usage")),
        ]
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
