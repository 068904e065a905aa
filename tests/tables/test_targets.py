import errno
import os
import random
import resource

import pytest
from support.processes import Parties
from support.tables import deliver, refusal, saved

from blindalign import storage as files


@pytest.fixture
def table(tmp_path):
    return saved(tmp_path, "id,n\na,1\n")


def test_the_input_is_never_a_target_under_any_name(table, tmp_path):
    (tmp_path / "link.csv").symlink_to(table)
    (tmp_path / "hard.csv").hardlink_to(table)
    for name in ("table.csv", "link.csv", "hard.csv", "*.csv"):
        assert "is the input" in refusal(table, tmp_path / name, force=True)
        assert "is the input" in refusal(table, None, tmp_path / name, force=True)
    assert table.read_text() == "id,n\na,1\n"


@pytest.mark.parametrize(
    ("out", "unmatched", "cause"),
    [
        ("a.csv", "a.csv", "same place"),
        ("a/*.csv", "a/b.csv", "same place"),
        ("a.csv", "absent/b.csv", "Cannot write"),
        ("a/*.csv", "b", ".parquet"),
        ("a.csv", "b.parquet.gz", "which format"),
        ("a.csv", "b/*.xlsx", "workbooks"),
    ],
)
def test_outputs_that_cannot_be_had_are_refused_and_leave_nothing(table, tmp_path, out, unmatched, cause):
    assert cause in refusal(table, tmp_path / out, tmp_path / unmatched)
    assert os.listdir(tmp_path) == ["table.csv"]


@pytest.mark.parametrize("name", ["out.csv", "out/*.csv"])
def test_an_existing_output_needs_force(table, tmp_path, name):
    deliver(table, tmp_path / name)
    assert "force=True" in refusal(table, tmp_path / name)
    deliver(saved(tmp_path, "id\nb\n"), tmp_path / name, force=True)
    assert [path.read_text() for path in tmp_path.glob(name)] == ["id\nb\n"]


@pytest.mark.parametrize("ending", [".csv", ".tsv.gz", ".jsonl", ".parquet", ".arrow", ".xlsx", "/*.parquet"])
def test_a_full_disk_is_this_party_s_error_and_leaves_nothing(tmp_path, monkeypatch, ending):
    chance = random.Random(0)
    table = saved(tmp_path, "id\n" + "".join(f"{chance.randbytes(16).hex()}\n" for _ in range(3000)))
    monkeypatch.setattr(files.PendingFile, "_create", lambda _: os.open("/dev/full", os.O_WRONLY))
    message = refusal(table, tmp_path / f"out{ending}")
    assert os.strerror(errno.ENOSPC) in message and "Make room" in message and ".partial" not in message
    assert os.listdir(tmp_path) == ["table.csv"]


def test_a_party_that_runs_out_of_room_exits_with_2_and_nobody_has_an_output(tmp_path):
    with Parties(tmp_path) as parties:
        table = saved(tmp_path, "id,pad\n" + "".join(f"{n},{'x' * 100_000}\n" for n in range(50)))
        host = parties.host(table)
        resource.prlimit(host.popen.pid, resource.RLIMIT_FSIZE, (3 << 20, 3 << 20))
        guest = parties.join("guest", table)
        assert parties.finish() == [2, 3]
    assert "Make room" in host.said and not host.out.exists() and not guest.out.exists()
    assert not list(tmp_path.glob(".*"))
