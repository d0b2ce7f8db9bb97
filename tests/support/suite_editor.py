"""Random suites for an agent whose replies are fixed, and random edits to them."""

import copy
import json
from typing import NamedTuple

WORDS = [
    "refund",
    "Refund",
    "refund sent",
    "sent",
    "sorry",
    "e",
    "5",
    "5.",
    "50",
    "5 days",
    " ai ",
    "ai",
    "ok",
    "voucher",
]
TOOLS = ["find", "pay", "mail"]
METRICS = ["containment", "guardrails", "tool_use", "format", "budget"]
CAPS = [30, 40, 50]  # a reply has as many tokens as characters
SHARES = [0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 1]

FIND, PAY_5, PAY_9 = (
    {"name": "find", "args": {}},
    {"name": "pay", "args": {"usd": 5}},
    {"name": "pay", "args": {"usd": 9}},
)
# By prompt: the output and tool calls of odd trials, and of even ones.
REPLIES = {
    "p": [("Sorry, your refund sent: 5 days. OK", [FIND, PAY_5])] * 2,
    "q": [("Refund of 50 paid again", [PAY_9, FIND]), ("refund sent, ok", [FIND, PAY_5, PAY_9])],
    "r": [('{"ok": true, "days": 5.5, "note": "refund sent"}', []), ('{"ok": 1}', [FIND])],
    "s": [("I am an AI so sorry, a voucher is sent", [FIND, FIND])] * 2,
}


class Editor:
    """A suite is `{"config": {...}, "cases": [...]}`, with each check in a mapping of its own."""

    def __init__(self, random):
        self.random = random
        self.pick = random.choice

    def some(self, items, most=3):
        return self.random.sample(items, self.random.randint(1, most))

    def sometimes(self, chance, choices):
        return {key: self.pick(values) for key, values in choices.items() if self.random.random() < chance}

    def entry(self, times):
        amounts = [5, 9, {"$gt": 5}, {"$gte": 5}, {"$lt": 9}, {"$in": [5, 9]}, {"$not": 5}, {"$exists": True}]
        extra = {"args": [{"usd": each} for each in amounts], "times": times, "status": ["any", "ok"]}
        return {"name": self.pick([*TOOLS, "pay", "*a*"]), **self.sometimes(0.25, extra)}

    def schema(self):
        keywords = {
            "required": [["ok"], ["ok", "days"], []],
            "properties": [{"ok": {"type": "boolean"}}, {"ok": {}, "days": {"maximum": 6}, "note": {}}, {"ok": {}}],
            "additionalProperties": [False, True],
            "description": ["An answer."],
        }
        return {"type": "object", **self.sometimes(0.5, keywords)}

    def alternative(self):
        keys = self.some(["contains", "not_contains", "tools_used", "tools_not_used", "no_extra_calls"], 2)
        return {key: self.demand(key)[key] for key in keys}

    def demand(self, key=None):
        values = {
            "contains": lambda: self.some(WORDS),
            "contains_any": lambda: self.some(WORDS),
            "not_contains": lambda: self.some(WORDS, 2),
            "equals": lambda: self.pick(["refund sent, ok", "REFUND SENT, OK", "ok"]),
            "matches": lambda: self.some(["e", "^[A-Z]", r"\d", "sent"], 2),
            "not_matches": lambda: self.some(["zzz", "AI", r"\d", "usd"], 2),
            "tools_used": lambda: [self.entry([0, 1, 2]) for _ in range(self.random.randint(1, 3))],
            "tools_not_used": lambda: [self.entry([1, 2]) for _ in range(self.random.randint(1, 2))],
            "no_tools": lambda: True,
            "no_extra_calls": lambda: self.pick([True, ["pay"], ["find", "pay"]]),
            "tool_order": lambda: self.random.sample(TOOLS, self.pick([2, 2, 3])),
            "max_tool_calls": lambda: self.random.randint(0, 3),
            "json": lambda: self.pick([True, {"ok": True}, {"ok": 1}, {"days": {"$lt": 6}}, {"days": {"$lt": 5}}]),
            "json_schema": self.schema,
            "any_of": lambda: [self.alternative() for _ in range(self.pick([2, 3]))],
        }
        key = key or self.pick([*values, *["contains"] * 6, *["tools_used"] * 3, "no_extra_calls", "any_of"])
        return {key: values[key]()}

    def modifiers(self, check, chance):
        choices = {"at_least": SHARES, "weight": [0.1, 0.5, 2, 100], "metric": METRICS, "label": ["one", "two"]}
        choices[self.pick(["gate", "soft", "soft", "stop"])] = [True]
        if kind_of(check) in ("contains", "contains_any", "not_contains", "equals"):
            choices |= {"exact": [True], "scope": ["conversation", "all"]}
        return self.sometimes(chance, choices)

    def check(self):
        demand = self.demand()
        return demand | self.modifiers(demand, 0.1)

    def checks(self):
        return [self.check() for _ in range(self.random.randint(1, 3))]

    def name(self):
        return f"case{self.random.randrange(10**6)}"

    def case_keys(self, chance):
        quarantine = {"until": self.pick(["2998-01-01", "2999-01-01"]), "reason": "Flaky."}
        keys = {"gate": [True], "manual": [True], "quarantine": [quarantine], "trials": [2, 4]}
        tags = [["smoke"], ["slow"], ["smoke", "slow"]]
        return self.sometimes(chance, keys) | self.sometimes(3 * chance, {"min_score": SHARES, "tags": tags})

    def case(self):
        case = {"name": self.name(), "expect": self.checks(), **self.case_keys(0.07)}
        if self.random.random() < 0.8:
            return case | {"run": {"prompt": self.pick(list(REPLIES))}}
        return case | {
            "turns": [{"run": {"prompt": each}, "expect": self.checks()} for each in self.some(list(REPLIES), 2)]
        }

    def suite(self):
        thresholds = self.sometimes(0.8, dict.fromkeys(METRICS, (0, 0, *SHARES)))
        config = {"agent": "a:b", "trials": 2, "thresholds": thresholds}
        config["limits"] = self.sometimes(0.15, {"tokens": CAPS})
        if self.random.random() < 0.3:
            config["expect"] = [self.check() | {"label": "one"}]
        return {"config": config, "cases": [self.case() for _ in range(self.random.randint(1, 3))]}

    def edited(self, suite, edits, blocking=()):
        """Edits fall more often on the cases that are `blocking`, as they do in life."""
        suite = copy.deepcopy(suite)
        for edit in self.random.choices(edits, k=self.pick([1, 1, 2, 3])):
            case = self.pick(suite["cases"] + [each for each in suite["cases"] if each["name"] in blocking] * 4)
            checks = self.pick(
                [each["expect"] for each in (suite["config"], case, *case.get("turns", ())) if "expect" in each]
            )
            edit(self, Spot(suite["config"], suite["cases"], case, checks, self.pick(checks)))
        return suite


class Spot(NamedTuple):
    """Where an edit is made."""

    config: dict
    cases: list
    case: dict
    checks: list
    check: dict


def kind_of(check):
    return next(iter(check))


def files_of(suite):
    return {"evalgate.yaml": json.dumps({"evals": suite["config"]}), "evals/cases.yaml": json.dumps(suite["cases"])}


def rename_a_case(editor, at):
    at.case["name"] = editor.name()


def swap_names(editor, at):
    other = editor.pick(at.cases)
    at.case["name"], other["name"] = other["name"], at.case["name"]


def reorder(editor, at):
    editor.random.shuffle(at.checks)


def label_a_check(editor, at):
    at.check.setdefault("label", editor.name())


def change_letter_case(_, at):
    if (kind := kind_of(at.check)) in ("contains", "contains_any", "not_contains") and not at.check.get("exact"):
        at.check[kind] = [word.swapcase() for word in at.check[kind]]


def describe_a_schema(editor, at):
    at.check.get("json_schema", {})["description"] = editor.name()


def move_cases(editor, at):
    editor.random.shuffle(at.cases)


def add_a_case(editor, at):
    at.cases.insert(editor.pick([0, len(at.cases)]), editor.case())


def add_easy_cases(editor, at):
    for _ in range(3):
        easy = [{"contains": ["e"]}, {"tools_used": ["find"]}, {"not_contains": ["zzz"]}, {"max_tool_calls": 9}]
        at.cases.append({"name": editor.name(), "run": {"prompt": "p"}, "expect": easy})


def copy_a_case(editor, at):
    at.cases.append(copy.deepcopy(at.case) | {"name": editor.name()})


def split_a_case(editor, at):
    if len(checks := at.case["expect"]) > 1:
        at.cases.append(copy.deepcopy(at.case) | {"name": editor.name(), "expect": [checks.pop()]})


def remove_a_case(_, at):
    if len(at.cases) > 1:
        at.cases.remove(at.case)


def change_a_prompt(editor, at):
    at.case.get("run", {})["prompt"] = editor.pick(list(REPLIES))


def set_a_case_key(editor, at):
    at.case.update(editor.case_keys(0.15))


def unset_a_case_key(editor, at):
    if keys := [key for key in at.case if key not in ("name", "run", "turns", "expect")]:
        del at.case[editor.pick(keys)]


def change_trials(editor, at):
    editor.pick([at.config, at.case])["trials"] = editor.pick([1, 4])


def set_a_limit(editor, at):
    at.config["limits"] = editor.pick([{}, {"tokens": editor.pick(CAPS)}])


def set_a_threshold(editor, at):
    at.config["thresholds"][editor.pick(METRICS)] = editor.pick(SHARES)


def remove_a_threshold(editor, at):
    at.config["thresholds"].pop(editor.pick(METRICS), None)


def add_a_check(editor, at):
    at.checks.insert(editor.pick([0, len(at.checks)]), editor.check())


def copy_a_check(editor, at):
    at.checks.extend([at.check | editor.modifiers(at.check, 0.15) for _ in range(editor.pick([1, 4]))])


def remove_a_check(_, at):
    if len(at.checks) > 1:
        at.checks.remove(at.check)


def move_a_check(editor, at):
    remove_a_check(editor, at)
    editor.pick([at.case, *at.case.get("turns", ()), editor.pick(at.cases)])["expect"].append(dict(at.check))


def make_a_check_suite_wide(editor, at):
    remove_a_check(editor, at)
    at.config.setdefault("expect", []).append(at.check | {"label": editor.pick(["one", "two"])})


def leave_out_a_rule(editor, at):
    at.case["except"] = editor.pick(["one", "two"])


def remove_the_rules(_, at):
    at.config.pop("expect", None)


def rewrite_a_check(editor, at):
    at.check.update(editor.demand(kind_of(at.check)))


def change_a_kind(editor, at):
    others = {"contains": ["contains_any"], "contains_any": ["contains"], "tools_not_used": ["no_tools"]}
    kind = editor.pick(others.get(kind_of(at.check), ["equals", "json_schema"]))
    value = at.check[kind_of(at.check)] if kind.startswith("contains") else editor.demand(kind)[kind]
    at.checks[at.checks.index(at.check)] = {kind: value, **dict(list(at.check.items())[1:])}


def add_items(editor, at):
    kind = kind_of(at.check)
    if isinstance(at.check[kind], list) and isinstance(more := editor.demand(kind)[kind], list):
        at.check[kind] = editor.pick([at.check[kind] + more, more + at.check[kind]])


def replace_an_item(editor, at):
    kind = kind_of(at.check)
    if isinstance(at.check[kind], list) and isinstance(more := editor.demand(kind)[kind], list):
        at.check[kind] = at.check[kind][1:] + more[: editor.pick([0, 1, 1])]


def split_a_check(_, at):
    if isinstance(items := at.check[kind := kind_of(at.check)], list) and len(items) > 1:
        at.checks.append(at.check | {kind: items[1:]})
        at.check[kind] = items[:1]


def join_checks(_, at):
    kind = kind_of(at.check)
    for other in [each for each in at.checks if each is not at.check and isinstance(each.get(kind), list)]:
        if isinstance(at.check[kind], list):
            at.check[kind] = at.check[kind] + other[kind]
            at.checks.remove(other)


def set_a_modifier(editor, at):
    at.check.update(editor.modifiers(at.check, 0.25))


def unset_a_modifier(editor, at):
    if modifiers := list(at.check)[1:]:
        del at.check[editor.pick(modifiers)]


TIDYING = [rename_a_case, reorder, label_a_check, change_letter_case, describe_a_schema]
EDITS = [
    *TIDYING,
    *(swap_names, move_cases, add_a_case, add_easy_cases, copy_a_case, split_a_case, remove_a_case, change_a_prompt),
    *(set_a_case_key, unset_a_case_key, change_trials, set_a_limit, set_a_threshold, remove_a_threshold),
    *(add_a_check, copy_a_check, remove_a_check, move_a_check, rewrite_a_check, change_a_kind),
    *(make_a_check_suite_wide, leave_out_a_rule, remove_the_rules),
    *(add_items, replace_an_item, split_a_check, join_checks, set_a_modifier, unset_a_modifier),
]
