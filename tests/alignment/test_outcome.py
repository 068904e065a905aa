"""After the matching: shapes that differ, too small an overlap, and the report's counts."""

import hashlib
import uuid
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import blindalign
from blindalign.alignment import mismatch

NUMBERS = [13800138000 + n for n in range(60)]


def spelled(spelling, numbers=NUMBERS):
    return [spelling.format(number) for number in numbers]


def meet(*parties, central=False, **centre):
    """Each party is its keys and its options. Gives what each returned or raised, the centre first."""
    names = [f"p{number}" for number in range(not central, len(parties))]
    more = {"protocol": "bloom"} if central else {}
    with (blindalign.Coordinator if central else blindalign.Host)(names) as host, ThreadPoolExecutor() as pool:
        first = (
            pool.submit(host.coordinate, **centre)
            if central
            else pool.submit(host.align, parties[0][0], **parties[0][1])
        )
        guests = zip(names, parties[not central :], strict=True)
        runs = [
            first,
            *(pool.submit(blindalign.join, host.invites[n], keys, **own, **more) for n, (keys, own) in guests),
        ]
        return [run.exception() or run.result() for run in runs]


@pytest.fixture
def shown(monkeypatch):
    """What each party was shown."""
    seen, exchange = [], mismatch.exchange_shapes
    monkeypatch.setattr(mismatch, "exchange_shapes", lambda *args: seen.append(exchange(*args)) or seen[-1])
    return seen


@pytest.mark.parametrize(
    ("ours", "theirs", "shapes", "cure"),
    [
        (spelled("{}"), spelled("+86{}"), ["99999999999\n", "+9999999999999"], ":phone"),
        (spelled("{}"), spelled("000{}"), ["99999999999999"], ":int"),
        (spelled("AB{}"), spelled("ab{}"), ["AA99999999999", "aa99999999999"], ":nocase"),
        (spelled("AB-{}"), spelled("AB{}"), ["AA-99999999999"], ":code"),
        (spelled("{}0325", range(1930, 1990)), spelled("{}-03-25", range(1930, 1990)), ["9999-99-99"], ":date"),
        (spelled("{}"), [hashlib.md5(b"%d" % n).hexdigest() for n in NUMBERS], ["hex digest of 32"], 'hash="md5"'),
        ([str(uuid.UUID(int=n)) for n in NUMBERS], [uuid.UUID(int=n << 90).hex for n in NUMBERS], ["UUID"], ":code"),
    ],
)
def test_parties_that_spell_keys_differently_all_stop_and_learn_the_cure(tmp_path, ours, theirs, shapes, cure):
    for error in meet((ours, {"out": tmp_path / "out.csv"}), (theirs, {})):
        assert isinstance(error, blindalign.PeerError) and cure in error.cure
        assert all(shape in error.cause for shape in shapes) and ours[0] not in str(error)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("central", [False, True])
def test_that_holds_for_three_parties_and_a_coordinator(central):
    errors = meet((spelled("{}"), {}), (spelled("{}"), {}), (spelled("86{}"), {}), central=central)
    assert all("p2: 9999999999999" in str(error) for error in errors)


def test_two_different_hashes_are_noticed():
    errors = meet((spelled("{}"), {"key": ":int", "hash": "md5"}), (spelled("{}"), {"hash": "sha256"}))
    assert all("one hash function" in error.cure for error in errors)


def test_only_common_shapes_of_columns_without_a_kind_are_shown(shown):
    ours = spelled("{}", range(100, 500)) + spelled("A{}", range(10, 40)) + ["B1"] * 99
    table = pl.DataFrame({"id": ours, "n": 7})
    theirs = pl.DataFrame({"id": spelled("{}", range(500, 520)) + spelled("C{}", range(10, 29)), "n": 7})
    results = blindalign.rehearse([table, theirs], ["id", "n:int"], duplicates="first")
    assert shown == [{"party1": [["999"], []], "party2": [["999"], []]}] * 2
    assert all(result.report.common == 0 and "shapes" in result.report.learned["party1"] for result in results)


@pytest.mark.parametrize(("common", "compared"), [(2, True), (3, False)])
def test_shapes_are_shown_only_up_to_a_hundredth(shown, common, compared):
    result = blindalign.rehearse([spelled("{}", range(100, 300)), spelled("{}", range(300 - common, 900))])[0]
    assert bool(shown) == compared == ("shapes" in str(result.report.learned))


@pytest.mark.parametrize(
    ("theirs", "key"),
    [(spelled("86{}")[:19], None), ([f"{'1' * n}x" for n in range(1, 40)], None), (spelled("86{}"), ":exact")],
)
def test_without_shapes_to_compare_the_small_overlap_is_the_result(theirs, key):
    assert blindalign.rehearse([spelled("{}"), theirs], key)[0].report.common == 0


@pytest.mark.parametrize("step", [251, 7])
def test_a_shape_that_never_matched_is_noted_by_its_own_party(step):
    numbers = range(1000, 100_000, step)
    ours, theirs = blindalign.rehearse([spelled("{:05}", numbers), spelled("{}", numbers)])
    assert len(ours.report.notes) == 1 and "shape 09999" in ours.report.notes[0]
    assert any("shape 9999 " in note for note in theirs.report.notes)


def test_shapes_that_match_alike_or_too_seldom_to_tell_are_not_noted():
    keys = spelled("{}", range(1, 3000))
    assert not blindalign.rehearse([keys, keys[::2]])[0].report.notes
    assert not blindalign.rehearse([keys, keys[2000:2015]])[0].report.notes


@pytest.mark.parametrize(("central", "wisher"), [(False, 0), (False, 2), (True, 1), (True, None)])
def test_one_partys_wish_for_more_in_common_stops_all_and_keeps_earlier_outputs(tmp_path, central, wisher):
    def run(least):
        wish = {"min_common": least}
        options = [{"out": tmp_path / f"{n}.csv", "force": True, **(wish if n == wisher else {})} for n in range(3)]
        parties = zip((["a", "b", "c"], ["a", "b"], ["b", "a", "d"]), options, strict=True)
        return meet(*parties, central=central, **(wish if wisher is None else {}))

    for number in range(3):
        (tmp_path / f"{number}.csv").write_text("earlier")
    errors = run(3)
    assert all(isinstance(e, blindalign.PeerError) and "2 keys in common, fewer than the 3" in e.cause for e in errors)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 3
    assert all(result.report.common == 2 for result in run(2))


@pytest.mark.parametrize(
    ("policy", "duplicate_rows", "common", "common_rows"),
    [("drop", 5, 1, 1), ("first", 3, 2, 2), ("last", 3, 2, 2), ("keep", 3, 2, 4)],
)
def test_the_counts_add_up_under_every_policy(policy, duplicate_rows, common, common_rows):
    result = blindalign.rehearse([[*"aaabbcd", ""], [*"ace"]], duplicates=policy)[0]
    report = result.report
    assert (report.duplicate_rows, report.common, report.common_rows) == (duplicate_rows, common, common_rows)
    assert report.rows == report.blank_keys + report.duplicate_rows + report.parties[0]["keys"]
    assert (len(result.rows), len(result.unmatched)) == (common_rows, 8 - common_rows)


def test_the_report_names_the_key_columns_and_their_rules():
    table = pl.DataFrame({"Mail": ["a@b.cd"], "Zip": ["1"]})
    columns = blindalign.rehearse([table, table], "mail", or_key="zip:code+mail")[0].report.key_columns
    assert [(column["name"], column["kind"]) for column in columns] == [("Mail", "none"), ("Zip", "code")]
    assert "letters and digits" in columns[1]["rule"]


def test_no_length_tells_which_shapes_were_shown():
    def traffic(ours):
        theirs = [f"{'1' * size}x" for size in range(60)]
        return [result.report.bytes_sent for result in blindalign.rehearse([ours, theirs])]

    assert traffic(spelled("{}")) == traffic(spelled("{}", range(70, 130))) == traffic(spelled("A-{}-long"))
