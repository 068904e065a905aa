import os
import stat
import subprocess
import sys

import pytest
from support.processes import wait_until

from blindalign.errors import InputError
from blindalign.storage import PendingFile, PendingFolder, publish_together, write_private

HOLDER = """
import os, sys, time
from pathlib import Path
from blindalign.storage import PendingFile, PendingFolder
if sys.argv[1] == "named file":
    del os.O_TMPFILE
folder = PendingFolder(Path("out")) if sys.argv[1] == "folder" else None
pending = PendingFile(folder.folder / "part" if folder else Path("out"))
pending.write(b"rows")
pending.publish() if folder else pending.sync()
print(flush=True)
time.sleep(300)
"""


@pytest.fixture(params=["unnamed", "named"])
def folder(request, tmp_path, monkeypatch):
    """With unnamed files, and without them, as on NFS or macOS."""
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    return tmp_path


def test_a_file_appears_whole_and_for_its_owner_alone(folder):
    with PendingFile(folder / "out") as pending:
        pending.write(b"rows")
        pending.sync()
        assert not (folder / "out").exists()
        pending.publish()
    assert os.listdir(folder) == ["out"] and (folder / "out").read_bytes() == b"rows"
    assert stat.S_IMODE((folder / "out").stat().st_mode) == 0o600


def test_a_file_that_is_not_published_leaves_the_old_one_and_nothing_else(folder):
    (folder / "out").write_text("old")
    with PendingFile(folder / "out", force=True) as pending:
        pending.write(b"new")
    assert os.listdir(folder) == ["out"] and (folder / "out").read_text() == "old"


def test_only_force_replaces_a_file_even_one_that_came_meanwhile(folder):
    with PendingFile(folder / "out") as pending:
        (folder / "out").write_text("old")
        with pytest.raises(InputError, match="force=True"):
            pending.publish()
    with pytest.raises(InputError, match="force=True"):
        write_private(folder / "out", "new")
    assert (folder / "out").read_text() == "old"
    write_private(folder / "out", "new", force=True)
    assert os.listdir(folder) == ["out"] and (folder / "out").read_text() == "new"


def test_what_cannot_be_written_is_refused_at_the_start(folder):
    os.mkfifo(folder / "pipe")
    for name, cause in (("absent/out", "Cannot write"), (".", "ordinary"), ("pipe", "ordinary"), ("x" * 300, "long")):
        with pytest.raises(InputError, match=cause):
            PendingFile(folder / name, force=True)
    assert os.listdir(folder) == ["pipe"]


def test_of_several_outputs_all_appear_or_none(folder):
    with PendingFolder(folder / "a") as first, PendingFile(folder / "b") as second, PendingFile(folder / "c") as third:
        third.write(b"rows")
        with open("/dev/full", "wb") as full:
            os.dup2(full.fileno(), third.file.fileno())
        with pytest.raises(InputError, match="Make room"):
            publish_together([first, second, third])
    assert not os.listdir(folder)


def test_a_folder_replaces_only_one_of_its_own_kind(tmp_path):
    for name in ("part-1", "part-2"):
        with PendingFolder(tmp_path / "out", force=True, only=r"part-\d") as pending:
            write_private(pending.folder / name, "rows")
            pending.publish()
    assert os.listdir(tmp_path) == ["out"] and os.listdir(tmp_path / "out") == ["part-2"]
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700
    with pytest.raises(InputError, match="force=True to replace"):
        PendingFolder(tmp_path / "out")
    (tmp_path / "out/thesis").touch()
    with pytest.raises(InputError, match="other files"):
        PendingFolder(tmp_path / "out", force=True, only=r"part-\d")


@pytest.mark.parametrize("kind", ["unnamed file", "named file", "folder"])
def test_a_killed_process_leaves_nothing(tmp_path, kind):
    with subprocess.Popen([sys.executable, "-c", HOLDER, kind], cwd=tmp_path, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline()
            assert len(os.listdir(tmp_path)) == (kind != "unnamed file")
        finally:
            holder.kill()
    wait_until(lambda: not os.listdir(tmp_path), "the sweep")
