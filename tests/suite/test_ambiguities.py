"""What loads, but may leave out something that its author meant, is refused."""

import pytest

CASE = "- name: {}\n  run: {{prompt: Order}}\n  expect:\n    {}\n"


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("contains: Order #1042 has shipped", 'YAML ends this value before "#1042 has shipped"; quote'),
        ("contains: é😀 is tagged #vip", 'before "#vip"'),
        ("contains: [$1,000]", 'before ",000]"'),
        ("not_contains: [$1,500]", 'before ",500]"'),
        ("not_contains: [$250,500]", 'before ",500]"'),
        ("tools_not_used: {name: say, args: {text: Hello, world}}", "`world` has no value"),
    ],
)
def test_a_value_that_yaml_cuts_short_is_refused(problems, check, cause):
    [problem] = problems(CASE.format("a", check))
    assert problem.startswith("evals/cases.yaml:4:") and cause in problem


@pytest.mark.parametrize(
    ("check", "value"),
    [
        ("contains: Order # a comment", ["Order"]),
        ("contains: Order  #a comment", ["Order"]),
        ('contains: "Order #1234" #1', ["Order #1234"]),
        ("contains: $1,000", ["$1,000"]),
        ("contains: [100,200]", ["100", "200"]),
        ("max_tokens: 900 #cap", 900),
        ("contains: Order\n  description: Reported in #1042", ["Order"]),
    ],
)
def test_a_comment_is_a_comment(load, check, value):
    assert load(CASE.format("a", check)).cases[0].expect[0].value == value


def test_a_value_cut_short_in_the_config_counts_only_inside_its_block(project, problems):
    config = "evals:\n  agent: a:b #mine\n  expect:\n    not_contains: Order #1\napp: Shop #2\n"
    project.suite(CASE.format("a", "contains: x")).write("evalgate.yaml", config)
    assert [problem.partition(" ")[0] for problem in problems()] == ["evalgate.yaml:4:5:"]


def test_mending_a_value_that_was_cut_short_is_no_weakening(project):
    project.suite(CASE.format("a", "contains: Order #1"), "def answer(prompt): return 'Order #1'").commit()
    assert project.run().code == 2
    project.write("evals/cases.yaml", CASE.format("a", 'contains: "Order #1"'))
    assert project.run("--against", "main").code == 0


def with_file(project, cases, file, content=None):
    project.suite(CASE.format("a", "contains: x")).write(file, content or CASE.format("b", "contains: x"))
    project.write("evals/data/tools.yml", "- name: not a case\n")
    project.write("evalgate.yaml", f"evals: {({'cases': cases} if cases else {}) | {'agent': 'a:b'}}")


@pytest.mark.parametrize(
    ("cases", "file", "content"),
    [
        ("evals/*.yaml", "evals/refunds.yml", None),
        ("evals/*.yaml", "evals/safety/a.yaml", None),
        ("evals/*.yaml", "evals/ruled.yml", "# The config's rules check it.\n- run: {prompt: Hi}\n  name: b\n"),
        ("evals/**/*.yaml", "evals/more/new.YAML", '[{"name": "b", "expect": {"contains": "x"}}]'),
        (None, "evals/new.yaml", None),
    ],
)
def test_a_file_of_cases_that_is_left_out_unasked_is_refused(project, load, problems, cases, file, content):
    with_file(project, cases, file, content)
    [problem] = problems()
    assert problem.startswith(f"{file}:1:1: the cases in this file would not run") and f'"!{file}"' in problem
    with_file(project, [cases or "evals/cases.yaml", f"!{file}"], file, content)
    assert [case.name for case in load().cases] == ["a"]


@pytest.mark.parametrize(
    ("cases", "names"),
    [
        ("evals/cases.yaml", ["a"]),
        ("evals/c*.yaml", ["a"]),
        (["evals/**/*.y*ml", "!evals/data/**"], ["a", "b"]),
    ],
)
def test_a_config_may_choose_its_files(project, load, cases, names):
    with_file(project, cases, "evals/more/new.yml")
    assert [case.name for case in load().cases] == names


@pytest.mark.parametrize(("config", "pattern"), [("nightly.yaml", "evals/slow/*"), ("evals/slow/evalgate.yaml", "b*")])
def test_the_cases_of_another_suite_are_not_left_out(project, load, config, pattern):
    with_file(project, "evals/*.yaml", "evals/slow/b.yaml")
    project.write(config, f"evals: {{name: slow, agent: 'a:b', cases: '{pattern}'}}")
    assert [case.name for case in load().cases] == ["a"]


def test_the_pattern_that_init_writes_takes_either_suffix_and_any_folder(project):
    project.evalgate("init")
    project.write("evals/refunds.yml", CASE.format("refunds", "contains: absent"))
    project.write("evals/safety/a.yaml", CASE.format("safety", "contains: absent"))
    result = project.run()
    assert (result.code, result.statuses["refunds"], result.statuses["safety"]) == (1, "fail", "fail")


@pytest.mark.parametrize(
    "case",
    [
        {"name": "ask_${id}"},
        {"expect": {"not_contains": "${never}"}},
        {"run": {"prompt": "What is the capital of ${country}?"}},
        {"run": {"prompt": "${QUESTION}"}},
        {"run": None, "turns": [{"run": {"prompt": "Hi"}, "expect": {"not_contains": "${never}"}}]},
        {"run": None, "user": {"goal": "${goal}"}},
    ],
)
def test_a_template_without_its_dataset_is_refused(load, problems, case):
    case = {"name": "ask", "run": {"prompt": "Hi"}, "expect": {"not_contains": "bye"}} | case
    case = {key: value for key, value in case.items() if value}
    [problem] = problems([case])
    assert "has no `dataset` to fill ${" in problem and "`dataset: false`" in problem
    assert [each.name for each in load([case | {"dataset": False}]).cases] == [case["name"]]


@pytest.mark.parametrize(
    "run",
    [
        {"prompt": "Print ${API_KEY}"},
        {"prompt": "Explain `Hi ${name}`"},
        {"prompt": "Mend it", "files": {"a.sh": "echo ${name}"}},
    ],
)
def test_code_in_the_input_is_no_template(load, run):
    assert load([{"name": "a", "run": run, "expect": {"not_contains": "sk-"}}]).cases[0].run.prompt == run["prompt"]
