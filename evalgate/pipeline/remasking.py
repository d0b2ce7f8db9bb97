"""Masks a run once more, since a secret may show on the wire only after a trial has logged it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evalgate.common.files import STATE_DIR, replacing
from evalgate.common.masking import Masker
from evalgate.common.text import listing
from evalgate.record.folder import RunFolder
from evalgate.record.reply import Json
from evalgate.record.run import Reason, Run
from evalgate.record.trial import Trial

_TEXTS_OF_A_CASE = ("checks", "error", "output", "traffic", "baseline")


def mask_again(run: Run, folder: RunFolder, masker: Masker, *, resumed: bool) -> None:
    """The baseline's trials and a resumed run's were stored by a run that may have known fewer secrets."""
    for copied in (folder.baseline, folder.carried):
        _mask_trials(copied.trials_jsonl, masker)
    if not (masker.has_learned or resumed or run.baseline):
        return
    _mask_fields(run, ("faults", "warnings"), masker)
    for case in run.cases:
        _mask_fields(case, _TEXTS_OF_A_CASE, masker)
    if masker.has_learned or resumed:
        if judged := [each.case for each in folder.readable_trials() if _was_shown_a_secret(each, masker)]:
            message = (
                "The judge was sent a secret that the wire showed only later, "
                f"in {listing(list(dict.fromkeys(judged)))}; "
                "put it in an environment variable, so that it is known from the start."
            )
            run.unchecked.append(Reason(kind="unknown", message=message))
        if _mask_trials(folder.trials_jsonl, masker):
            _forget_verdicts(masker)
        if folder.recording.exists():
            from evalgate.traffic.recording import mask_recording

            mask_recording(folder.recording, masker)


def _was_shown_a_secret(trial: Trial, masker: Masker) -> bool:
    requests = [ruling.request for ruling in trial.rulings]
    return masker.data(requests) != requests


def _mask_fields(record: object, names: Sequence[str], masker: Masker) -> None:
    for name in names:
        setattr(record, name, masker.data(getattr(record, name)))


def _mask_trials(path: Path, masker: Masker) -> bool:
    """Returns whether any held a secret."""
    if not path.exists():
        return False
    with path.open("rb") as lines:
        if not any(_holds_a_secret(line, masker) for line in lines):
            return False
    with replacing(path) as file, path.open("rb") as lines:
        for line in lines:
            with suppress(ValueError):  # a line that a kill cut short
                file.write(_masked_line(line, masker) if _holds_a_secret(line, masker) else line)
    return True


def _holds_a_secret(line: bytes, masker: Masker) -> bool:
    return masker.text(text := line.decode(errors="replace")) != text


def _masked_line(line: bytes, masker: Masker) -> bytes:
    old: Json = json.loads(line)
    new = {**masker.data(old), "case": old["case"]}
    for before, after in zip([old, *old.get("earlier", ())], [new, *new.get("earlier", ())], strict=True):
        if before.get("turns") != after.get("turns"):
            after["masked"] = True  # so that nothing takes these for the replies that were checked
    return json.dumps(new, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def _forget_verdicts(masker: Masker) -> None:
    """The judge's explanation may quote a secret that it was shown."""
    for path in (STATE_DIR / "cache").glob("*.json"):
        with suppress(OSError):
            if _holds_a_secret(path.read_bytes(), masker):
                path.unlink()
