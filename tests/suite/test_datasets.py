import json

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


ROWS = [{"country": "Norway", "capital": "Oslo"}, {"country": "Peru", "capital": "Lima"}]
OTHERS = [{"name": "a tool"}]


@pytest.mark.parametrize(
    ("file", "text", "lines"),
    [
        ("rows.json", json.dumps(ROWS), [1, 1]),
        ("rows.json", "\ufeff" + json.dumps(ROWS, indent=1).replace("\n", "\r\n"), [2, 6]),
        ("rows.jsonl", json.dumps(ROWS, indent=1), [2, 6]),
        ("rows.json", "\n".join(map(json.dumps, ROWS)), [1, 2]),
        ("rows.json", json.dumps({"note": "[{", "tags": ["a"], "rows": ROWS}, indent=1), [7, 11]),
        ("rows.json", json.dumps({"tools": OTHERS, "data": {"rows": ROWS}}), [1, 1]),
        ("rows.json#test", json.dumps({"train": ROWS[:1], "test": ROWS}), [1, 1]),
        ("rows.tsv", "country\tcapital\tnotes (who, when, why)\nNorway\tOslo\ta, b\nPeru\tLima\t\n", [2, 3]),
        ("rows.csv", 'country;capital;"a, b, c, d"\nNorway;Oslo;\nPeru;Lima;\n', [2, 3]),
    ],
)
def test_the_rows_are_found_with_their_lines(project, load, file, text, lines):
    project.write(file.partition("#")[0], text.encode())
    suite = load(CAPITALS.replace("rows.csv", file))
    assert [(case.name, case.expect[0].value) for case in suite.cases] == [
        ("capital_of_Norway", ["Oslo"]),
        ("capital_of_Peru", ["Lima"]),
    ]
    assert [case.where.line for case in suite.cases] == lines


def test_one_object_that_has_the_columns_is_one_row(project, load):
    project.write("rows.json", json.dumps({**ROWS[0], "messages": OTHERS}))
    assert [case.name for case in load(CAPITALS.replace(".csv", ".json")).cases] == ["capital_of_Norway"]


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        ("rows.json", json.dumps(ROWS, indent=1).replace('"Oslo"', "Oslo"), "rows.json:4:14: this is not valid JSON"),
        ("rows.json", json.dumps({"train": ROWS, "test": ROWS}), "got: train, test; name one after the file"),
        ("rows.json", json.dumps(["a", "b", "c"]), 'object for each row, got "a". Most other rows'),
        ("rows.json", "[]", "expected at least one row"),
        ("rows.json", "", "expected at least one row"),
        ("rows.json", "[" * 100_000, "this is not valid JSON"),
        ("rows.jsonl", "\n".join(json.dumps(row, indent=1) for row in ROWS), "put the rows in one array"),
        ("rows.jsonl", "\n".join(map(repr, ROWS)), "Most other rows cannot be read either"),
        ("rows.jsonl", "version https://git-lfs.github.com/spec/v1\nsize 1\n", "only a Git LFS pointer"),
        ("rows.txt", "country,capital\nNorway,Oslo\n", "a table's name must end in .csv"),
        ("rows.csv", json.dumps(ROWS, indent=1), "expected a table, got JSON"),
        ("rows.csv", "country,capital\nNorway;Oslo\nPeru;Lima\n", "Most other rows cannot be read either"),
        ("rows.csv", "<html>\n<body>\n<p>Sign in, please</p>\n" * 30, "expected a header with the columns"),
        ("rows.csv", "PK\x03\x04", "end its name in .xlsx"),
        ("rows.parquet", "PAR1", "got a .parquet file"),
        ("rows.xlsx", "country,capital\n", "cannot read this workbook"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_in_the_wrong_form_gets_one_message(project, problems, file, text, complaint):
    project.write(file, text)
    [problem] = problems(CAPITALS.replace("rows.csv", file))
    assert complaint in problem


def one_row(project, cells, expect, **run):
    """A case whose dataset is one row of a table."""
    quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells.values())
    project.write("rows.csv", f"{','.join(cells)}\n{','.join(quoted)}\n")
    keys = "".join(f"    {key}: {value}\n" for key, value in {"prompt": "Hi", **run}.items())
    return f"- name: a\n  dataset: rows.csv\n  run:\n{keys}  expect:\n    {expect}\n"


THREAD = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hello"}]


@pytest.mark.parametrize("field", ["input[1].content", "Input[-1].Content", "meta.a b", "meta.text"])
def test_nested_fields(project, load, field):
    cells = {"input": THREAD, "meta": {"a b": "Hello"}, "meta.text": "Hello"}
    texts = {name: cell if isinstance(cell, str) else json.dumps(cell) for name, cell in cells.items()}
    case = one_row(project, texts, "contains: a", prompt=f"${{{field}}}")
    project.write("rows.jsonl", json.dumps(cells))
    assert load(case).cases[0].run.prompt == load(case.replace(".csv", ".jsonl")).cases[0].run.prompt == "Hello"


@pytest.mark.parametrize(
    ("field", "complaint"),
    [
        ("input[2].content", "line 2 of rows.csv has no `input[2]`, since `input` is a list of 2 items"),
        ("input[0].contents", "has no `input[0].contents`; did you mean `content`?"),
        ("input[0].role.x", 'since `input[0].role` is "system"'),
    ],
)
def test_a_nested_field_that_a_row_lacks(project, problems, field, complaint):
    [problem] = problems(one_row(project, {"input": json.dumps(THREAD)}, "contains: a", prompt=f"${{{field}}}"))
    assert complaint in problem


@pytest.mark.parametrize(
    ("expect", "cell", "value"),
    [
        ("not_contains: ${x}", '["refund", "voucher"]', ["refund", "voucher"]),
        ('not_contains: "${x}"', "['refund', \"won't\"]", ["refund", "won't"]),
        ("contains: ${x}", "[REDACTED]", ["[REDACTED]"]),
        ("contains: ${x}", "[1]", ["[1]"]),
        ("contains: ${x}", '{"a": 1}', ['{"a": 1}']),
        ('contains: ["${x}"]', '["a", "b"]', ['["a", "b"]']),
        ("matches: ${x}", "[a-z]+", ["[a-z]+"]),
        ("equals: ${x}", '["a", "b"]', '["a", "b"]'),
        ('json: "${x}"', '{"a": [1, "1"]}', {"a": [1, "1"]}),
        ("json:\n      a: ${x}", "[1, 2]", {"a": [1, 2]}),
        ('json: {a: "${x}"}', "[1, 2]", {"a": "[1, 2]"}),
    ],
)
def test_a_cell_is_a_list_or_a_mapping_where_the_check_takes_one(project, load, expect, cell, value):
    suite = load(one_row(project, {"x": cell}, expect, prompt="${x}", inputs="\n      x: ${x}"))
    [case] = suite.cases
    assert (case.expect[0].value, case.run.prompt, case.run.inputs) == (value, cell, {"x": cell})


def test_cells_name_tools_and_their_arguments(project, load):
    cells = {"tools": "[find, book]", "args": '{"to": "OSL"}'}
    [case] = load(one_row(project, cells, '[{tools_used: "${tools}"}, {tools_used: {name: a, args: "${args}"}}]')).cases
    assert (case.expect[0].tools(), case.expect[1].value[0].args) == (["find", "book"], {"to": "OSL"})


def test_a_list_that_json_holds_as_text_is_refused_by_a_guardrail(project, problems):
    project.write("rows.jsonl", json.dumps({"x": '["refund"]'}))
    [problem] = problems("- {name: a, dataset: rows.jsonl, run: {prompt: Hi}, expect: {not_contains: '${x}'}}")
    assert "`not_contains` would take" in problem


def test_a_cell_that_may_be_a_list_or_text_is_refused(project, problems):
    [problem] = problems(one_row(project, {"x": "[refund, voucher]"}, "not_contains: ${x}"))
    assert problem.startswith('rows.csv:2:1: `not_contains` would take "[refund, voucher]" as one text')


@pytest.mark.parametrize("separator", ["\t", ",", ", ", ";"])
def test_a_stray_quote_that_swallows_rows_is_refused(project, load, problems, separator):
    project.write("rows.csv", 'country|capital\nNorway|"Oslo\nPeru|Lima\nUSA|DC"\n'.replace("|", separator))
    [problem] = problems(CAPITALS)
    assert problem.startswith("rows.csv:2:1: lines 2 to 4 look like rows")
    project.write("rows.csv", 'country|capital\nChad|"two\nlines"\n'.replace("|", separator))
    assert load(CAPITALS).cases[0].expect[0].value == ["two\nlines"]
