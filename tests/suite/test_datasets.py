import pytest

CAPITALS = """
- name: capital_of_${country}
  dataset: rows.csv
  run: {prompt: "Capital of ${country}? Costs $${price}."}
  expect: {contains: "${capital}"}
"""


@pytest.mark.parametrize(
    "rows",
    [
        b'country,capital\nNorway,Oslo\nUSA,"Washington, D.C."\n',
        b'\xef\xbb\xbfcountry,capital\r\nNorway,Oslo\r\nUSA,"Washington, D.C."',
        b"Country;CAPITAL\nNorway;Oslo\nUSA;Washington, D.C.\n",
        b"country\tcapital\nNorway\tOslo\nUSA\tWashington, D.C.\n",
        b'\ncountry, capital,,\n,,,\nNorway, Oslo ,,\n\nUSA, "Washington, D.C.",,\n',
        b"Capitals, 2027;\n;\ncountry;capital\nNorway;Oslo\nUSA;Washington, D.C.\n",
        b"sep=;\ncountry;capital\nNorway;Oslo\nUSA;Washington, D.C.\n",
    ],
)
def test_a_csv_as_spreadsheets_save_it(project, load, rows):
    project.write("rows.csv", rows)
    assert [(case.name, case.run.prompt, case.expect[0].value) for case in load(CAPITALS).cases] == [
        ("capital_of_Norway", "Capital of Norway? Costs ${price}.", ["Oslo"]),
        ("capital_of_USA", "Capital of USA? Costs ${price}.", ["Washington, D.C."]),
    ]


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("country,capital\nHi, who are you?,bot\n", "rows.csv:2:1: expected 2 values (country, capital), got 3"),
        ("Norway,Oslo\nPeru,Lima\n", "has no column `country`; expected one of: Norway, Oslo"),
        ('country,capital\nNorway,"Oslo\nUSA,DC\n', "rows.csv:2:1: cannot read this row"),
        ("country,capital,Capital\nNorway,Oslo,x\n", "a different name for each column"),
        ("country,capital\n", "expected at least one row"),
        ("country,capitol\nNorway,Oslo\n", "has no column `capital`; did you mean `capitol`?"),
        ("country,capital\nNorway,\nUSA,DC\nPeru,\n", "empty string (from rows.csv, line 2, 4)"),
        ("country,capital\nNorway,Oslo\nNorway,Bergen\n", "rows.csv:3:1: the name `capital_of_Norway` is taken"),
    ],
)
def test_an_ambiguous_csv_names_the_cause(project, problems, rows, complaint):
    project.write("rows.csv", rows)
    [problem] = problems(CAPITALS)
    assert complaint in problem


def test_a_failure_points_at_its_row(project):
    project.write("rows.csv", 'country,capital,note\nNorway,Norway,"two\nlines"\nPeru,Lima,\n')
    [check] = project.suite(CAPITALS).run().cases["capital_of_Peru"]["checks"]
    assert (check["status"], check["file"], check["line"]) == ("fail", "rows.csv", 4)


TYPED = """
- name: order
  dataset: rows.{}
  run:
    prompt: ${{text}}
    inputs:
      bare: ${{qty}}
      quoted: "${{qty}}"
  expect:
    contains: ${{want}}
"""


def test_a_csv_cell_is_read_as_if_typed_in_its_place(project, load):
    project.write("rows.csv", "text,qty,want\n${qty},2,007\n")
    [case] = load(TYPED.format("csv")).cases
    assert (case.name, case.run.prompt, case.run.inputs) == ("order_1", "${qty}", {"bare": 2, "quoted": "2"})
    assert case.expect[0].value == ["007"]


def test_json_lines_keep_their_types(project, load):
    project.write(
        "rows.jsonl",
        b'\xef\xbb\xbf{"text": 5, "qty": "2", "want": ["a", 1]}\r\n\r\n{"text": "x", "qty": 2, "want": "b"}',
    )
    first, second = load(TYPED.format("jsonl")).cases
    assert (first.run.prompt, first.run.inputs["bare"], first.expect[0].value) == ("5", "2", ["a", "1"])
    assert (second.run.inputs, second.where.line) == ({"bare": 2, "quoted": 2}, 3)


def test_a_line_that_is_no_object_is_named(project, problems):
    project.write("rows.jsonl", '{"text": "a", "qty": 1, "want": "a"}\n[1]\n{"text": \n')
    assert [problem.split(": ")[0] for problem in problems(TYPED.format("jsonl"))] == [
        "rows.jsonl:2:1",
        "rows.jsonl:3:1",
    ]
