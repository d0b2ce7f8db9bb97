"""The checks for a run from production that is known to be good."""

from collections.abc import Mapping, Sequence

from evalgate.common.errors import Location, UsageError
from evalgate.record.reply import Turn
from evalgate.scaffold.conduct import Conduct
from evalgate.scaffold.drafting import Drafted, draft_checks, free_services, objection
from evalgate.scaffold.incident import Incident
from evalgate.scaffold.trying import with_added
from evalgate.scaffold.writes import guess_writes
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.document import Document
from evalgate.suite.source import Source
from evalgate.suite.trees import Disk
from evalgate.traffic.volatile import Volatile
from evalgate.transcripts import mark_tool_errors


async def draft_good_runs(
    config: Config, runs: Mapping[str, Incident], given: Sequence[str], environ: Mapping[str, str]
) -> dict[str, Drafted]:
    """`given` are the checks that each case has already, as YAML."""
    replies = {name: run.reply for name, run in runs.items() if run.reply}
    called = [call.name for reply in replies.values() for call in reply.tool_calls or ()]
    writes = guess_writes(config.tools or called) if config.writes is None else config.writes
    drafted = {}
    async with free_services(config, environ) as services:
        case = _blank_case(config)
        for text in given:
            case = with_added(case, text, services) or case  # the loader will say what is wrong
        for name, reply in replies.items():
            mark_tool_errors(reply, config.agent.tool_error)
            has_prompt = any(message.role == "user" for message in reply.messages)
            turns = [Turn(None if has_prompt else runs[name].prompts[0], reply)]
            if why := await objection(case, turns, services):
                raise UsageError(f"the run for `{name}` is marked --good, but would not pass: {why}")
            drafted[name] = await draft_checks(case, [Conduct(turns, writes, Volatile(config.volatile))], services)
    return drafted


def _blank_case(config: Config) -> Case:
    source = Source(Disk(), config.root)
    source.rules = config.expect or []
    case = Case.model_validate(Document("name: new", "", []).whole(), context=source)
    object.__setattr__(case, "where", Location(""))
    return case
