"""Writes drafted checks, new cases and `writes` into the user's files, once they are proved to say that and no more."""

import codecs
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from evalgate.checks import CHECKS
from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import decode, display, read_bytes
from evalgate.common.shapes import free_form, listed
from evalgate.record.reply import Json
from evalgate.scaffold.drafting import IDLE_NOTE, Drafted
from evalgate.scaffold.proposals import Expect
from evalgate.scaffold.saving import Preview, write
from evalgate.scaffold.splicing import Node, Splicer
from evalgate.suite.config import Config
from evalgate.suite.document import Document
from evalgate.suite.loader import load_suite


def add_writes(config: Config, writes: list[str]) -> bool:
    """False if the config is written in a way that has no place for them."""
    text = _text(config.path)
    splicer, meant = Splicer(text), _data(text)
    if not (splicer.root and (block := splicer.root.get("evals")) and block.is_mapping):
        return False
    splicer.add_keys(block, {"writes": writes})
    meant["evals"]["writes"] = writes
    if is_exact := _says(splicer.result(), meant):
        _save(config, config.path, splicer.result())
    return is_exact


def append_cases(config: Config, file: Path, cases: Sequence[Json]) -> None:
    text = _text(file)
    old = free_form(Document(text, display(file), []).whole()) or []
    splicer = Splicer(text)
    if isinstance(old, list) and splicer.root and not old and file.suffix != ".json":  # such as `[]`
        text = text[: splicer.root.start] + text[splicer.root.end :]
        splicer = Splicer(text)
    splicer.add_items(splicer.root, cases, gap="\n")
    if not (isinstance(old, list) and _says(splicer.result(), [*old, *cases])):
        raise UsageError("expected a list of cases to add to, each `- name: ...`", Location(display(file)))
    _save(config, file, splicer.result())


def add_checks(config: Config, file: Path, drafts: Mapping[str, Drafted]) -> list[str]:
    """Returns the names of the cases that it left alone, as the checks would reach or replace those of others."""
    text, kept = _text(file), dict(drafts)
    while kept:
        new, wrong = _with_checks(text, file, kept)
        if not wrong:
            _save(config, file, new)
            break
        kept = {name: each for name, each in kept.items() if name not in wrong}
    return [name for name in drafts if name not in kept]


def _with_checks(text: str, file: Path, drafts: Mapping[str, Drafted]) -> tuple[str, set[str]]:
    """The new text, and the cases to blame if it does not say what was meant."""
    cases = [case for case, _ in Document(text, display(file), []).items("a list of cases")]
    splicer, meant, shared = Splicer(text), free_form(cases), set()
    names = [str(case.get("name")) if isinstance(case, dict) else "" for case in cases]
    for name, data, node in zip(names, meant, splicer.root.children if splicer.root else (), strict=True):
        if name in drafts:
            expect = node.get("expect")
            steps = turns.children if (turns := node.get("turns")) else []
            for turn, check in drafts[name].by_turn.items():
                if turn > len(steps) or not steps[turn - 1].is_mapping or steps[turn - 1].event.anchor:
                    return text, {name}
                _splice(splicer, steps[turn - 1], data["turns"][turn - 1], Drafted([check]))
            _splice(splicer, node, data, drafts[name])
            if node.event.anchor or (expect and expect.event.anchor):
                shared.add(name)
    new = splicer.result()
    got = _data(new)
    if not isinstance(got, list) or len(got) != len(meant):
        return new, set(drafts)
    wrong = {name for name, one, other in zip(names, got, meant, strict=True) if one != other}
    wrong |= drafts.keys() - set(names)
    return new, wrong & drafts.keys() or ((shared or set(drafts)) if wrong else set())


def _splice(splicer: Splicer, case: Node, data: Json, drafted: Drafted) -> None:
    """Edit the text, and make `data` what the text should then say."""
    checks, expect, old = drafted.checks, case.get("expect"), data.get("expect")
    keys: dict[str, Json] = {"dataset": False} if "${" in str(checks) and "dataset" not in data else {}
    if checks:
        data["expect"] = [*listed(old or []), *checks]
        if expect is None:
            keys["expect"] = checks
        elif expect.is_list and old:
            splicer.add_items(expect, checks)
        elif expect.is_mapping and old and (joined := _joined(old, checks)):
            splicer.add_keys(expect, joined)
            data["expect"] = old | joined
        else:
            splicer.make_a_list(expect, case, checks, keep=bool(old))
    if keys:
        splicer.add_keys(case, keys)
    if "dataset" in keys:
        data["dataset"] = False
    if drafted.passes_idle:
        splicer.add_comment(case, IDLE_NOTE)


def _joined(old: Expect, checks: Sequence[Expect]) -> Expect | None:
    """The checks as further keys, unless a key would repeat or a modifier would spread to its neighbours."""
    keys = [key for each in (old, *checks) for key in each]
    fits = len(set(keys)) == len(keys) and all(key in CHECKS for key in keys)
    return {key: value for each in checks for key, value in each.items()} if fits else None


def _text(file: Path) -> str:
    return decode(read_bytes(file), display(file)) if file.exists() else "[]\n" * (file.suffix == ".json")


def _data(text: str) -> Json:
    try:
        return free_form(Document(text, "", []).whole())
    except (UsageError, yaml.YAMLError):
        return None


def _says(text: str, meant: Json) -> bool:
    return bool(_data(text) == meant)


def _save(config: Config, file: Path, text: str) -> None:
    file = Path(os.path.abspath(file))  # noqa: PTH100 - `resolve` would follow links out of the suite
    old = read_bytes(file) if file.exists() else b""
    content = codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8) + text.encode()
    try:
        load_suite(config.path, Preview({file: content}, Path(file.anchor)), drafting=True)
    except UsageError as error:
        lead = Problem(f"{display(file)} was left as it is, since the suite would not load")
        raise UsageError([lead, *error.problems]) from None
    if content != old:
        write(file.resolve(), content)
