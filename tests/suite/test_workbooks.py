from datetime import date, datetime, time
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook

CASES = """
- name: ${id}
  dataset: rows.xlsx
  run: {prompt: "${question}"}
  expect: {contains: "${answer}"}
"""
HEADER = ["ID", "Question", "Answer"]


def save(project, number_format="General", **sheets):
    """The format is that of C2."""
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet["C2"].number_format = number_format
    book.save(project.path / "rows.xlsx")


def test_the_sheet_with_the_columns_is_read_below_its_title(project, load):
    rows = [["Support evals"], [], [None, *HEADER], [None, "a", "Hi", "Hello", "a note"], [], [None, "b", "Bye", "Go"]]
    save(project, Notes=[["Read me"]], Cases=rows)
    assert [(case.name, case.where.line) for case in load(CASES).cases] == [("a", 4), ("b", 6)]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (50.0, "0.00", "50"),
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "General", "0.0000001"),
        (0.15, "0%", "15%"),
        (501, "00000", "00501"),
        (True, "General", "true"),
        (date(2027, 1, 31), "d/m/yyyy", "2027-01-31"),
        (datetime.fromisoformat("2027-01-31T09:30"), "d/m/yyyy h:mm", "2027-01-31 09:30"),
        (time(9, 30), "h:mm", "09:30"),
        ("007", "@", "007"),
        ("two_x000D_\nlines", "General", "two\nlines"),
    ],
)
def test_a_cell_as_text(project, load, value, number_format, text):
    save(project, number_format, Cases=[HEADER, ["a", "Hi", value]])
    assert load(CASES).cases[0].expect[0].value == [text]


@pytest.mark.parametrize(("value", "complaint"), [("#N/A", "got the error #N/A"), ("=1+1", "never been calculated")])
def test_a_cell_with_no_value_is_an_error_only_in_a_column_that_is_used(project, problems, value, complaint):
    save(project, Cases=[[*HEADER, "Score"], ["a", "Hi", value, value]])
    [problem] = problems(CASES)
    assert problem.startswith("rows.xlsx:2:3: ") and complaint in problem


def test_one_of_two_sheets_with_the_columns_must_be_named(project, load, problems):
    save(project, Billing=[HEADER, ["a", "Hi", "Hello"]], Returns=[HEADER, ["b", "Hi", "Hello"]])
    assert "got: Billing, Returns; name one after the file, as in `#Billing`" in problems(CASES)[0]
    assert "did you mean `Returns`?" in problems(CASES.replace(".xlsx", ".xlsx#Return"))[0]
    assert [case.name for case in load(CASES.replace(".xlsx", ".xlsx#Returns")).cases] == ["b"]


def test_a_small_file_that_unpacks_to_a_large_one_is_refused(project, problems):
    with ZipFile(project.path / "rows.xlsx", "w", ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("xl/sharedStrings.xml", bytes(65 * 2**20))
    assert "over the limit of 64 MiB" in problems(CASES)[0]


def test_a_sheet_of_too_many_cells_is_refused(project, problems, monkeypatch):
    monkeypatch.setattr("evalgate.rows.workbooks._MAX_CELLS", 10)
    save(project, Cases=[HEADER] * 3)
    assert "over the limit of 10 cells" in problems(CASES)[0]


def test_a_row_removed_since_the_base_revision_is_a_weakening(project):
    rows = [HEADER, ["kept", "Hi", "Hi"], ["dropped", "Bye", "Bye"]]
    save(project.suite(CASES), Cases=rows)
    project.commit()
    save(project, Cases=rows[:2])
    result = project.run("--against", "HEAD")
    assert (result.code, [each["case"] for each in result.run["weakenings"]]) == (1, ["dropped"])
