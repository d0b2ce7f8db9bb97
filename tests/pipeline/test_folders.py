"""`run.folder`: a workspace that starts as a copy of a folder of the repository."""

import pytest

AGENT = """
import os
from pathlib import Path

def answer(prompt, workspace):
    files = sorted(path for path in Path(workspace).rglob("*") if path.is_file())
    seen = [f"{p.relative_to(workspace)}={p.read_bytes().hex()}{'*' * os.access(p, os.X_OK)}" for p in files]
    for path in files:
        path.write_text("spoilt")
    return " ".join(seen)
"""


def suite(project, folder="shop", **run):
    expect = {"equals": ".env=61 bin/go=00ff* notes=6e", "exact": True}
    return project.suite([{"name": "a", "run": {"prompt": "x", "folder": folder, **run}, "expect": expect}], AGENT)


@pytest.fixture
def shop(project):
    project.write("shop/.env", "a")
    project.write("shop/notes", "old")
    project.write("shop/bin/go", b"\x00\xff").chmod(0o755)
    return suite(project, files={"notes": "n"})


def test_each_trial_gets_its_own_copy_with_files_written_over_it(shop):
    shop.write("shop/__pycache__/a.pyc", "litter")
    result = shop.run("--trials", "2")
    assert (result.code, (shop.path / "shop/notes").read_text()) == (0, "old"), result.text


def test_its_content_is_part_of_the_input_and_its_name_is_not(shop):
    base = shop.commit()
    (shop.path / "shop").rename(shop.path / "store")
    moved = suite(shop, "store", files={"notes": "n"}).run("--against", base)
    assert moved.run["weakenings"] == []
    shop.write("store/notes", "new")
    edited = shop.run("--against", base)
    assert [each["message"] for each in edited.run["weakenings"]] == ["`a`: `folder` was edited"]
    assert edited.cases["a"]["fingerprint"] != moved.cases["a"]["fingerprint"]


@pytest.mark.parametrize(
    ("folder", "complaint"),
    [("shpo", "there is no folder shpo"), ("agent.py", "there is no folder"), ("shop", "or a link to one")],
)
def test_a_folder_that_cannot_be_copied_is_refused(shop, folder, complaint):
    (shop.path / "shop/loop").symlink_to(".")
    result = suite(shop, folder).run()
    assert (result.code, complaint in result.text) == (2, True)
