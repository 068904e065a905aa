"""The `train` commands as real processes."""

import json

import numpy as np
import polars as pl
import pytest
from support.network import in_thread
from support.training import GUESTS, pooled, skewed

from blindalign import PeerError, Progress, training

MARKS = ["731905.8264", "zq-marked-id", "zq-marked-text"]


def coordinate(parties, *words, guests=GUESTS[:2]):
    words = ["--model", "logistic", "--out", "hub.model.json", "--report", "hub.html", *words]
    return parties.centre("hub", "train", "coordinate", *words, guests=guests)


def join(parties, name, table, *words):
    table.write_csv(parties.folder / f"{name}.csv")
    files = ["--out", f"{name}.model.json", "--report", f"{name}.json", "--report", f"{name}.html"]
    seat = ["--invite-file", parties.invite_file(name)]
    return parties.start(name, "train", "join", f"{name}.csv", "--label", "y", *files, *seat, *words)


def join_here(parties, name, table, **options):
    """A guest in a thread, which starts sooner than a process."""
    return in_thread(lambda: training.join(parties.invite_file(name).read_text().strip(), table, "y", **options))


def models(parties):
    return [path.read_text() for path in parties.folder.glob("*.model.json")]


def marked(table):
    table = table.cast(pl.String).with_columns(id=pl.lit(MARKS[1]))
    table[2, "x3"] = MARKS[0]
    return table


def assert_no_mark_escaped(parties):
    written = [path for path in parties.folder.iterdir() if path.suffix in (".log", ".json", ".html")]
    assert {path.suffix for path in written} == {".log", ".json", ".html"}
    assert not [(path.name, mark) for path in written for mark in MARKS if mark[:8] in path.read_text()]


def test_three_guests_get_one_model_with_the_losses_shown_and_no_cell(parties):
    hub = coordinate(parties, guests=GUESTS)
    for name, table in zip(GUESTS, skewed(pooled()), strict=True):
        named = marked(table).with_columns(pl.col("y").replace({"0": "paid", "1": "lost"}))
        join(parties, name, named, "--ignore", "id", "--classes", "paid,lost")
    assert parties.finish() == [0, 0, 0, 0]
    assert len(models(parties)) == 4 and len(set(models(parties))) == 1
    model, losses = json.loads(models(parties)[0]), hub.report["losses"]
    assert (model["features"], model["classes"]) == (["x0", "x1", "x2", "x3"], ["paid", "lost"])
    assert (parties.folder / "north.model.json").stat().st_mode & 0o777 == 0o600
    for party in parties.started:
        report = party.report
        assert (report["status"], report["converged"], report["losses"]) == ("ok", True, losses)
        assert report["fingerprint"] == hub.report["fingerprint"] and set(report["learned"]) == {"coordinator", *GUESTS}
        assert [each["keys"] for each in report["parties"]] == [None] * 4
        assert all(f"Round {number}: loss {loss:.8g}" in party.said for number, loss in enumerate(losses, 1))
        assert f"converged after {model['rounds']} rounds" in party.said
        assert "<polyline" in (parties.folder / f"{party.name}.html").read_text()
    assert [party.report["rows"] for party in parties.started] == [None, 30, 210, 60]
    assert_no_mark_escaped(parties)


def test_a_text_cell_is_refused_and_not_quoted(parties):
    table = marked(pooled())
    table[5, "x1"] = MARKS[2]
    hub = coordinate(parties)
    south = join(parties, "south", table, "--ignore", "id")
    assert south.finish() == 2
    hub.popen.terminate()
    assert hub.finish() == 130
    assert "Column 'x1' holds text, not a number, in row 7" in south.said and south.report["status"] == "failed"
    assert not models(parties)
    assert_no_mark_escaped(parties)


@pytest.mark.filterwarnings("ignore:Training did not converge")
def test_a_run_from_a_guests_base_model_says_that_its_rounds_ran_out(parties):
    base = training.Model(model="logistic", features=["x3", "x2", "x1", "x0"], coef=[0, 0, 1, 2], intercept=3)
    (parties.folder / "base.json").write_bytes(base.to_json())
    coordinate(parties, "--rounds", 1)
    north = join_here(parties, "north", pooled())
    join(parties, "south", pooled(), "--init", "base.json")
    assert parties.finish() == [0, 0]
    assert np.allclose([*north.result(60).model.coef, north.result().model.intercept], [2, 1, 0, 0, 3])
    assert all("not converged after 1 round" in party.said for party in parties.started)
    assert [json.loads(model)["converged"] for model in models(parties)] == [False, False]


@pytest.mark.parametrize("lost", ["hub", "south"])
def test_a_party_killed_between_rounds_ends_the_run_for_all(parties, lost):
    hub, south = coordinate(parties), join(parties, "south", pooled())
    victim, survivor = (hub, south) if lost == "hub" else (south, hub)

    class Killer(Progress):
        def note(self, text):
            if text.startswith("Round 2:"):
                victim.popen.kill()
                victim.popen.wait()

    north = join_here(parties, "north", pooled(), progress=Killer(), out=parties.folder / "north.model.json")
    name = "coordinator" if lost == "hub" else lost
    assert survivor.finish() == 3 and name in survivor.report["error"]
    assert isinstance(north.exception(60), PeerError) and name in str(north.exception())
    assert not models(parties) and not list(parties.folder.glob(".*"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("coordinate --model linear --out m.json --guest north", "two or more guests"),
        ("coordinate --out m.json --guest north --guest south", "--model"),
        ("coordinate --model linear --guest north --guest south", "--out"),
        ("join a.csv --out m.json --invite x", "--label"),
    ],
)
def test_a_mistaken_command(parties, words, cause):
    process = parties.start("one", "train", *words.split())
    assert process.finish() == 2 and cause in process.said
