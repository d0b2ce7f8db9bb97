import pytest

CASE = "- name: {}\n  run: {{prompt: Order}}\n  expect:\n    {}\n"


@pytest.mark.parametrize(
    ("check", "cut"),
    [
        ("contains: Order #1234", "#1234"),
        ("contains: é😀 is tagged #vip", "#vip"),
        ("contains: [$1,000]", ",000]"),
        ("contains: Order # a comment", None),
        ("contains: Order  #a comment", None),
        ('contains: "Order #1234" #1', None),
        ("contains: $1,000", None),
        ("contains: [100,200]", None),
    ],
)
def test_a_value_that_yaml_cuts_short(load, check, cut):
    warnings = [str(warning).partition("; ")[0] for warning in load(CASE.format("a", check)).warnings]
    assert [warning.split(": ", 1)[1] for warning in warnings] == [f'YAML ends this value before "{cut}"'] * bool(cut)


@pytest.mark.parametrize(
    ("config", "file", "warned"),
    [
        ({"cases": "evals/**/*.yaml"}, "evals/new.yml", True),
        ({"cases": "evals/**/*.yaml"}, "evals/more/new.YAML", True),
        ({}, "evals/new.yaml", True),
        ({"cases": "evals/cases.yaml"}, "evals/new.yaml", False),
        ({"cases": ["evals/*.yaml", "evals/*.yml"]}, "evals/new.yml", False),
    ],
)
def test_a_file_of_cases_that_does_not_run(project, load, config, file, warned):
    project.write(file, CASE.format("b", "contains: x"))
    project.write("evals/data/tools.yml", "- name: not a case\n")
    project.suite(CASE.format("a", "contains: x")).write("evalgate.yaml", f"evals: {config | {'agent': 'a:b'}}")
    assert [warning.where.file for warning in load().warnings] == [file] * warned


def test_warnings_reach_the_run_and_its_preview(project):
    project.suite("".join(CASE.format(f"case_{number}", "contains: Order #1234") for number in range(22)))
    result = project.run()
    first, *_, last = (notice for notice in result.run["notices"] if notice["level"] == "warning")
    assert (result.code, first["file"], first["line"]) == (0, "evals/cases.yaml", 4)
    assert last["message"] == "The suite's files have 2 more warnings."
    assert 'evals/cases.yaml:4: YAML ends this value before "#1234"' in project.evalgate("run", "--dry").text


def test_a_value_cut_short_in_the_config_counts_only_inside_its_block(project, load):
    config = "evals:\n  agent: a:b\n  expect:\n    not_contains: Order #1\napp: Shop #2\n"
    project.suite(CASE.format("a", "contains: x")).write("evalgate.yaml", config)
    assert [warning.where[:2] for warning in load().warnings] == [("evalgate.yaml", 4)]
