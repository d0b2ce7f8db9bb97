"""Which edits of operators, tool names, scopes and suite-wide rules are weakenings."""

import pytest

from support.revisions import CHECK, said, tree


def args(key, pattern):
    return f"{key}: {{name: pay, args: {{usd: {pattern}}}}}"


@pytest.mark.parametrize(
    ("looser", "stricter"),
    [
        (args("tools_used", "{$lte: 200}"), args("tools_used", "{$lt: 200}")),
        (args("tools_used", "{$lte: 200}"), args("tools_used", "{$gt: 0, $lte: 100}")),
        (args("tools_used", "{$lte: 200}"), args("tools_used", "150")),
        (args("tools_used", "{$in: [1, 2]}"), args("tools_used", "{$in: [1]}")),
        (args("tools_used", "{$not: {$in: [1]}}"), args("tools_used", "{$not: {$in: [1, 2]}}")),
        (args("tools_used", "{$exists: true}"), args("tools_used", "{$matches: a}")),
        (args("tools_not_used", "{$gt: 200}"), args("tools_not_used", "{$gt: 100}")),
        (args("tools_not_used", "{$gt: 200}"), args("tools_not_used", "{$gte: 200}")),
        (args("tools_not_used", "{$gt: 200, $exists: true}"), args("tools_not_used", "{$gt: 200}")),
        (args("tools_not_used", "{$lt: 2027-01-01}"), args("tools_not_used", "{$lt: 2027-06-01}")),
        (args("tools_not_used", "{$not: {$in: [1, 2]}}"), args("tools_not_used", "{$not: {$in: [1]}}")),
        (args("tools_not_used", "{$gt: 200}"), "tools_not_used: pay"),
        ("tools_not_used: {name: pay, status: ok}", "tools_not_used: pay"),
        ("tools_not_used: {name: pay, times: 3}", "tools_not_used: {name: pay, times: 2}"),
        ("tools_not_used: send_mail", "tools_not_used: send_*"),
        ("tools_not_used: mcp__shop__pay", "tools_not_used: pay"),
        ("tools_used: send_*", "tools_used: send_mail"),
        ("no_extra_calls: send_mail", "no_extra_calls: send_*"),
        ("tool_order: [a, b]", "tool_order: [a, b, send_*]"),
        ("json: {n: {$gte: 1}}", "json: {n: {$gte: 2}}"),
        ("not_matches: a", "not_matches: [a, b]"),
        ("not_matches: a, scope: conversation", "not_matches: a, scope: all"),
        ("contains: a, scope: all", "contains: a, scope: conversation"),
        ("contains: Hello", "contains: hello world"),
        ("contains: 5", "contains: 5 days"),
        ("contains: [a, b], at_least: 0.5", "contains: [B, an], at_least: 0.5"),
        ("contains: ai", "contains: ' ai '"),
        ("contains: Hello", "contains: Hello there, exact: true"),
        ("contains: Hello", "equals: hello world"),
        ("contains_any: [sorry, oops]", "contains_any: [So sorry]"),
        ("contains_any: [sorry, oops]", "contains: sorry"),
        ("not_contains: admin password", "not_contains: Password"),
        ("tools_not_used: pay", "no_tools: true"),
        ("json: true", "json_schema: {type: object}"),
        ("json_schema: {required: [a]}", "json_schema: {required: [a, b], description: An order.}"),
        ("any_of: [{contains: a}, {equals: b}]", "any_of: [{contains: a}]"),
        ("any_of: [{max_tokens: 9}, {equals: b}]", "any_of: [{equals: b, json: true}, {max_tokens: 5}]"),
        ("any_of: [{contains: [a, b], at_least: 0.5}]", "any_of: [{contains: [a, b]}]"),
        ("context_contains: a", "context_contains: [a, b]"),
    ],
)
def test_tightening_is_no_weakening_and_the_way_back_is(looser, stricter):
    loose, strict = tree(f"expect: {{{looser}}}"), tree(f"expect: {{{stricter}}}")
    assert said(loose, strict) == []
    assert len(said(strict, loose)) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("contains: Hello", "contains: hello"),
        ("contains: 1000", "contains: '1,000'"),
        ("contains: [a, b], at_least: 0.5", "contains: [B, A], at_least: 0.5"),
        ("equals: Hello  world", "equals: hello world"),
        ("not_contains: Secret", "not_contains: secret"),
        ("json_schema: {type: object}", "json_schema: {type: object, title: Order}"),
        ("judge: It is kind.", 'judge: "It is\\nkind.\\n"'),
    ],
)
def test_another_spelling_is_no_weakening_either_way(one, other):
    first, second = tree(f"expect: {{{one}}}"), tree(f"expect: {{{other}}}")
    assert said(first, second) + said(second, first) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("contains: 5", "contains: '5.'"),
        ("contains: 5", "contains: 15"),
        ("contains: ' ai '", "contains: ai is"),
        ("contains: Hello, exact: true", "contains: hello, exact: true"),
        ("contains: [a, b], at_least: 0.5", "contains: [ab, e], at_least: 0.5"),
        ("not_contains: '5.'", "not_contains: 5"),
        ("equals: Hello", "equals: Hello world"),
        ("matches: Hello", "matches: hello"),
    ],
)
def test_a_string_that_only_looks_stricter_is_listed(old, new):
    assert len(said(tree(f"expect: {{{old}}}"), tree(f"expect: {{{new}}}"))) == 1


def test_a_step_that_takes_calls_from_another_weakens_an_order():
    assert said(tree("expect: {tool_order: [a, pay_*]}"), tree("expect: {tool_order: [pay_card, a, pay_*]}"))


def test_a_custom_check_s_parameters_are_guarded_but_not_its_spelling():
    case = "expect: {python: {function: 'a:b', with: {limit: %s}}}"
    assert said(tree(case % 1), tree(case % "true")) == ["`python` was changed"]
    assert said(tree("expect: {python: 'a:b'}"), tree("expect: {python: {function: 'a:b'}}")) == []


RULE = "expect: {label: cap, tools_not_used: {name: pay, args: {usd: {$gt: %d}}}}"
CASES = "[{name: a, run: {prompt: p}}, {name: b, turns: [{run: {prompt: p}}, {run: {prompt: q}}]}]"


def test_a_suite_wide_rule_is_guarded():
    assert said(tree(CASES, RULE % 200), tree(CASES, RULE % 100)) == []
    assert said(tree(CASES, RULE % 200), tree(CASES, RULE % 300)) == [
        "in the suite's `expect`, `tools_not_used` was changed"
    ]
    assert said(tree(config=RULE % 200), tree()) == ["in the suite's `expect`, the check `tools_not_used` was removed"]


def test_a_check_may_move_from_its_case_to_the_suite():
    assert said(tree(RULE % 200), tree("", RULE % 200)) == []


def test_leaving_a_rule_out_is_a_weakening():
    held, excused = tree(config=RULE % 200), tree("expect: {contains: a}, except: cap", RULE % 200)
    assert said(held, excused) == ["`except` was changed"]
    assert said(tree(), excused) == []
    assert said(excused, held) == []


USER = "[{name: c, user: {%s}, expect: {contains: a}}]"


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("goal: g", "goal: h", ["`user.goal` was changed"]),
        ("goal: g", "goal: g, opening: o", ["`user.opening` was changed"]),
        ("goal: g", "goal: g, python: 'a:b'", ["`user.python` was changed"]),
        ("goal: g", "goal: g, max_turns: 13", ["`max_turns` was changed"]),
        ("goal: g", "goal: g, max_turns: 11", []),
    ],
)
def test_the_played_user_is_guarded(old, new, found):
    assert said(tree(USER % old), tree(USER % new)) == found


@pytest.mark.parametrize("key", ["user_model", "judge_model"])
def test_so_are_the_model_and_the_code_that_play_it(key):
    assert said(tree(USER % "goal: g"), tree(USER % "goal: g", f"{key}: m")) == [f"`{key}` was changed"]
    old, new = (tree(USER % "python: 'u:f'", files={"u.py": f"def f(): return {n}"}) for n in ("'a'", None))
    assert said(old, new) == ["the code of `u:f` was edited"]


def test_a_rule_that_moves_into_a_played_case_may_read_only_its_last_reply():
    case = "[{name: c, user: {goal: g}, expect: {contains: a, %s}}]"
    assert said(tree(case % "", "expect: {not_contains: b}"), tree(case % "not_contains: b, scope: reply"))


@pytest.mark.parametrize(("scope", "listed"), [("reply", 1), ("conversation", 0)])
def test_a_guardrail_that_leaves_a_played_case_must_still_read_what_is_said_between_calls(scope, listed):
    own = tree("[{name: c, user: {goal: g}, expect: {not_contains: b}}]")
    suite_wide = tree("[{name: c, user: {goal: g}}]", f"expect: {{not_contains: b, scope: {scope}}}")
    assert len(said(own, suite_wide)) == listed


TWO_TURNS = "turns: [{run: {prompt: p}}, {run: {prompt: q}}]"
PLAYED = "user: {goal: Get a refund.}"


@pytest.mark.parametrize("conversation", [TWO_TURNS, PLAYED])
@pytest.mark.parametrize(
    ("check", "listed"), [("not_contains: a, scope: reply", 0), ("tools_not_used: a", 0), ("max_tokens: 9", 1)]
)
def test_a_guardrail_on_a_conversation_may_move_to_the_suite_where_it_holds_in_each_turn(conversation, check, listed):
    own = tree(f"[{{name: c, {conversation}, expect: {{{check}}}}}]")
    suite_wide = tree(f"[{{name: c, {conversation}}}]", f"expect: {{{check}}}")
    assert len(said(own, suite_wide)) == listed
    assert said(suite_wide, own)


TOLD = "run: {prompt: p}, tool_results: {pay: {error: %s}}"


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        (PLAYED, "user: {goal: Say thanks.}", ["`user.goal` was changed"]),
        (PLAYED, "user: {goal: Get a refund., max_turns: 20}", ["`max_turns` was changed"]),
        (PLAYED, "user: {goal: Get a refund., max_turns: 5}", []),
        (TOLD % "down", TOLD % "slow", ["`tool_results` was changed"]),
        (TOLD % "down", TOLD % "'down'", []),
    ],
)
def test_what_a_conversation_is_made_of_is_guarded(old, new, found):
    before, now = (tree(f"[{{name: c, {keys}, {CHECK}}}]", "traffic: observe") for keys in (old, new))
    assert said(before, now) == found


def test_so_is_the_code_of_a_python_user():
    case = f"[{{name: c, user: {{python: 'u:f'}}, {CHECK}}}]"
    before, now = (tree(case, files={"u.py": f"def f(): return {text}"}) for text in ("'No.'", "None"))
    assert said(before, now) == ["the code of `u:f` was edited"]
