"""Whether the agent's model calls are seen, and whether a pull request will be able to replay them."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime

from evalgate.common.text import count, listing
from evalgate.doctor.finding import Finding
from evalgate.doctor.probe import Probe
from evalgate.record.trial import Trial
from evalgate.suite.config import Config
from evalgate.traffic.recording import Damaged, Recording

_FIX_IT = "Give it a fixed value when the variable EVALGATE_PURPOSE is `eval`."


def examine_traffic(config: Config, first: Probe, again: Callable[[], Probe]) -> Iterator[Finding]:
    """`again` repeats the probe, answering its model calls from the first one's recording."""
    if not (first.trial and config.agent.can_be_observed) or first.trial.error:
        return
    if not (traffic := first.trial.traffic):
        advice = "With `traffic: replay`, evalgate reads its tools and cost there, and an unchanged request is free."
        yield Finding("note", "Its model calls are not looked at.", advice)
    elif traffic.unseen or not traffic.calls:
        message = f"Its model calls were not seen: {traffic.unseen}." if traffic.unseen else "It made no model call."
        yield Finding("warning", f"{message} Nothing can be replayed.", "docs/traffic.md says which calls are seen.")
    else:
        filled = f", which gave its {listing(traffic.filled, separator=' and ')}" if traffic.filled else ""
        yield Finding("ok", f"It made {count(traffic.calls, 'model call')}{filled}.")
        yield _repeatability(first, again())


def _repeatability(first: Probe, second: Probe) -> Finding:
    trial = second.trial
    if trial and trial.traffic and (differences := trial.traffic.differences):
        what = differences[0]
        message = f"{what.summary} from one call to the next{f' in {what.varies}' if what.varies else ''}"
        return Finding("warning", f"{message}, so replay ends there.\n{what.diff}".rstrip(), _FIX_IT)
    if not (trial and trial.traffic and trial.traffic.source == "replayed") or trial.error:
        cause = (trial and trial.error) or listing(second.finished.run.faults) or "it made other calls"
        return Finding("warning", f"A second call was not replayed: {cause}", "Pull requests would run live.")
    if _tells_the_date(first, trial):
        return Finding("warning", "Its requests hold today's date, so replay will end at midnight.", _FIX_IT)
    return Finding("ok", "A second call sent the same requests, so replay will work.")


def _tells_the_date(probe: Probe, trial: Trial) -> bool:
    """Whether a request holds today's date, which comparing two calls on the same day would not reveal."""
    today = datetime.now().astimezone().date()
    spellings = (f"{today}", f"{today:%B %d, %Y}", f"{today:%B} {today.day}, {today:%Y}", f"{today.day} {today:%B %Y}")
    with suppress(Damaged, OSError):
        if tape := Recording(probe.finished.folder.recording).tape(trial.case, trial.trial):
            sent = json.dumps([tape.parts, tape.large_parts])
            return any(spelling in sent for spelling in spellings)
    return False
