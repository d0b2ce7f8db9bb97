import os
import time

import pytest

from evalgate.action.publishing import handing_back

pytestmark = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give files away")


def owner(path):
    return path.lstat().st_uid, path.lstat().st_gid


def test_what_root_made_goes_to_the_owner_even_after_a_fault(project, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").touch()
    os.chown(project.path, 1001, 121)
    with pytest.raises(KeyboardInterrupt), handing_back(project.path):
        made = project.write("src/__pycache__/agent.pyc", "")
        (project.path / "link").symlink_to(outside)
        os.chown(project.write("database", ""), 999, 999)
        raise KeyboardInterrupt
    assert {owner(path) for path in (made, made.parent, project.path / "link")} == {(1001, 121)}
    assert [owner(path)[0] for path in (outside, outside / "file", project.path / "database")] == [0, 0, 999]


def test_what_root_had_before_stays_its_own(project, monkeypatch):
    earlier, later = project.write("earlier", ""), time.time() + 60
    os.chown(project.path, 1001, 121)
    monkeypatch.setattr(time, "time", lambda: later)
    with handing_back(project.path):
        pass
    assert owner(earlier)[0] == 0
