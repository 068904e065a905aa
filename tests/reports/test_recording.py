import errno
import json
import stat
from contextlib import contextmanager

import pytest

from blindalign.errors import InputError, PeerError
from blindalign.progress import Progress
from blindalign.reports.amounts import duration, share, size
from blindalign.reports.failures import describe, exit_code
from blindalign.reports.files import Recording

PROMISED = (
    "status error started version protocol reveal fingerprint parties rows blank_keys "
    "duplicate_rows common bytes_sent bytes_received seconds learned"
)


@contextmanager
def recording(paths, progress, protect=(), force=False):
    with Recording({"report": paths, "force": force}, progress, protect) as made:
        yield made.report


def record(*paths, **options):
    with recording(paths, Progress(), **options) as report:
        report.common = 7


def test_a_report_has_every_promised_field_and_is_for_its_owner_alone(tmp_path):
    progress = Progress()
    with recording([tmp_path / "r.json", tmp_path / "r.html"], progress) as report:
        progress.phase("reading")
        report.common = 7
        assert not (tmp_path / "r.json").exists()
    fields = json.loads((tmp_path / "r.json").read_text())
    assert set(PROMISED.split()) <= fields.keys()
    assert (fields["status"], fields["error"], fields["common"], report["common"]) == ("ok", None, 7, 7)
    assert {"generator": "blindalign report", **report} == fields
    assert "reading" in fields["seconds_by_phase"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600, 0o600]


@pytest.mark.parametrize(
    ("error", "status", "words", "code"),
    [
        (PeerError("telco was lost"), "failed", "telco was lost", 3),
        (InputError("no such column"), "failed", "no such column", 2),
        (KeyboardInterrupt(), "interrupted", "Interrupted", 130),
        (MemoryError("CANARY"), "failed", "memory=", 2),
        (OSError(errno.ENOSPC, "CANARY", "out.csv"), "failed", "No space left on device (out.csv)", 2),
        (OSError("could not parse CANARY"), "failed", "OSError at ", 1),
        (KeyError("CANARY"), "failed", "KeyError at ", 1),
    ],
)
def test_a_failed_run_is_reported_in_safe_words(tmp_path, error, status, words, code):
    with pytest.raises(type(error)), recording([tmp_path / "r.json", tmp_path / "r.html"], Progress()):
        raise error
    fields = json.loads((tmp_path / "r.json").read_text())
    assert (fields["status"], exit_code(error)) == (status, code)
    assert words in fields["error"]
    assert not any("CANARY" in path.read_text() for path in tmp_path.iterdir())


@pytest.mark.parametrize(
    "quoted",
    [
        "ba1-CANARYCANARY_-9",
        "postgresql://me:CANARY@db/sales",
        "postgresql://me:p@ss/ CANARY@db/sales",
        "postgresql:/me:CANARY@db/sales",
        "mssql://db/sales?user=me&Password=CANARY",
    ],
)
def test_a_quoted_secret_is_hidden(quoted):
    words = describe(InputError(f"Cannot place {quoted} here."))
    assert "CANARY" not in words
    assert words.startswith("Cannot place") and words.endswith("here.")


@pytest.mark.parametrize("name", ["r.json", "r.html"])
def test_only_an_earlier_report_is_replaced_without_force(tmp_path, name):
    path = tmp_path / name
    record(path)
    record(path)
    path.write_text('{"version": "precious"}')
    with pytest.raises(InputError, match="force=True"):
        record(path)
    assert "precious" in path.read_text()
    record(path, force=True)
    assert "precious" not in path.read_text()


@pytest.mark.parametrize("table", ["data/a.json", "data", "data/*.json", "link.json", "data/../data/a.json"])
def test_an_input_is_never_replaced(tmp_path, table):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.json").write_text("rows")
    (tmp_path / "link.json").symlink_to(tmp_path / "data/a.json")
    with pytest.raises(InputError, match="input or an output"):
        record(tmp_path / "data/a.json", protect=[tmp_path / table], force=True)
    assert (tmp_path / "data/a.json").read_text() == "rows"


@pytest.mark.parametrize("name", ["r.txt", "missing/r.json", "folder.json", "out.json"])
def test_a_report_that_cannot_be_written_is_refused_before_the_run(tmp_path, name):
    (tmp_path / "folder.json").mkdir()
    paths = [tmp_path / "good.json", tmp_path / name]
    with pytest.raises(InputError), recording(paths, Progress(), [tmp_path / "out.json"], force=True):
        pytest.fail("the run began")
    assert [path.name for path in tmp_path.iterdir()] == ["folder.json"]


def test_amounts_are_never_rounded_to_none_or_all():
    shares = [share(part, 10**6) for part in (0, 1, 500_000, 10**6 - 1, 10**6)]
    assert shares == ["0%", "under 0.1%", "50.0%", "over 99.9%", "100%"]
    assert [size(count) for count in (0, 999, 999_999, 28_100_000)] == ["0 bytes", "999 bytes", "1 MB", "28.1 MB"]
    assert [duration(seconds) for seconds in (0.5, 119.7, 3700)] == ["0.50 s", "2 min 0 s", "1 h 1 min"]
