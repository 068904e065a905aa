import random
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pandas as pd
import polars as pl
import pytest
from support import linking

import blindalign
from blindalign.engines import LocalEngine
from blindalign.engines.store import Store
from blindalign.keys.spec import guest_key_words, matching_terms, plan_of
from blindalign.options import KeyOptions

COLUMNS = "abcdef"
EITHER = {"key": "email", "or_key": "phone"}


def random_case(rng, parties, people):
    """Tables with typos, blanks, shared values and repeats, and passes over them."""
    spreads = [rng.choice([4, 30, 1000, 10**6]) for _ in COLUMNS]
    everyone = [{c: f"v{rng.randrange(n)}" for c, n in zip(COLUMNS, spreads, strict=True)} for _ in range(people)]
    tables = []
    for _ in range(parties):
        rows = [
            {c: rng.choices([v, "", f"v{rng.randrange(10**6)}"], [20, 2, 2])[0] for c, v in person.items()}
            for person in rng.sample(everyone, rng.randrange(people * 2 // 3, people + 1))
        ]
        rows += [row | {"f": rng.choice([row["f"], "v0"])} for row in rng.choices(rows, k=rng.choice([0, 3, 15]))]
        tables.append(rng.sample(rows, len(rows)))
    key = tuple(COLUMNS[: rng.randrange(1, 5)])
    options = {"key": key, "duplicates": rng.choice(["drop", "drop", "first", "last"])}
    if len(key) > 1 and rng.random() < 0.8:
        options |= {"agree": rng.randrange(1, len(key)), "personal": rng.sample(key, rng.randrange(1, 3))}
    further = rng.randrange("agree" not in options, 3)
    return tables, options | {"or_key": [tuple(rng.sample(COLUMNS, rng.randrange(1, 3))) for _ in range(further)]}


def assert_as_in_plain_text(results, tables, options):
    wanted = linking.link(tables, **options)
    numbers = [number for number, *_ in wanted]
    assert list(zip(numbers, *(result.rows.tolist() for result in results), strict=True)) == wanted
    for result, table in zip(results, tables, strict=True):
        report = result.report
        assert result.table.columns == ["matched_by", *COLUMNS] and result.table["matched_by"].to_list() == numbers
        assert [one["common"] for one in report.passes] == [numbers.count(n + 1) for n in range(len(report.passes))]
        assert report.common == report.common_rows == len(wanted) and report.rows == len(table)


@pytest.fixture
def cramped(monkeypatch):
    """Every engine has tiny blocks and shards, and keeps nothing in memory that may spill."""
    start = LocalEngine.__init__

    def started(self, options=None):
        start(self, options)
        self.block_bytes, self.shard_rows, self._store = 1500, 32, Store(0, None)

    monkeypatch.setattr(LocalEngine, "__init__", started)


@pytest.mark.parametrize("seed", range(18))
def test_a_run_agrees_with_the_rules_in_plain_text(seed):
    rng = random.Random(seed)
    protocol, parties = ("rsa", "ecdh", "bloom", "vole", "bloom", "vole")[seed % 6], 2 + seed // 6
    tables, options = random_case(rng, parties, 15 if protocol in ("rsa", "ecdh") else 120)
    results = blindalign.rehearse(list(map(pl.DataFrame, tables)), protocol=protocol, **options)
    assert_as_in_plain_text(results, tables, options)


@pytest.mark.parametrize("seed", range(102, 106))
def test_so_does_one_that_spills_many_blocks_of_files(tmp_path, cramped, seed):
    tables, options = random_case(random.Random(seed), 2, 200)
    paths = [tmp_path / "a.csv", tmp_path / "b.parquet"]
    pl.DataFrame(tables[0]).write_csv(paths[0])
    pl.DataFrame(tables[1]).write_parquet(paths[1])
    results = blindalign.rehearse(paths, out_dir=tmp_path / "out", **options)
    assert_as_in_plain_text(results, tables, options)
    assert pl.read_csv(tmp_path / "out/a.csv")["matched_by"].to_list() == results[0].table["matched_by"].to_list()
    assert pl.read_parquet(tmp_path / "out/b.parquet").equals(results[1].table)


def neighbours(rows, sharing):
    """Everyone has a birth date of their own, but the first so many share a first name and a street."""
    first = ["x1"] * sharing + [f"n{n}" for n in range(sharing, rows)]
    return pl.DataFrame({"first": first, "street": first, "born": [f"d{n}" for n in range(rows)]})


@pytest.mark.parametrize(
    ("rows", "sharing", "weak"), [(50, 10, False), (50, 11, True), (6000, 12, False), (6000, 13, True)]
)
def test_a_party_sits_out_a_weak_pass_and_alone_says_so(rows, sharing, weak):
    options = {"key": ["first", "street", "born"], "agree": 2, "personal": "first"}
    theirs = pl.DataFrame({"first": ["n20", "n21"], "street": ["n20", "n21"], "born": ["d20", "d999999"]})
    ours, other = (result.report for result in blindalign.rehearse([neighbours(rows, sharing), theirs], **options))
    assert [one["common"] for one in other.passes] == [1, not weak, 0]
    assert any("sat out 1 of the 3 passes (2)" in note for note in ours.notes) == weak and not other.notes
    found = blindalign.inspect(neighbours(rows, sharing), **options)
    assert [(one.rows, one.sharing) for one in found.passes[:2]] == [
        (rows, 0),
        (0 if weak else rows - sharing, sharing),
    ]
    assert ("too weak" in str(found)) == weak and "first + street" in str(found)


def test_rows_that_repeat_the_whole_key_make_no_pass_weak():
    table = pl.concat([neighbours(50, 0)[:20]] * 3 + [neighbours(50, 0)[20:]]).with_row_index("card")
    found = blindalign.inspect(table, ["first", "street", "born"], agree=2, personal="first", or_key="card")
    assert [(one.rows, one.weak) for one in found.passes] == [(30, False)] * 3 + [(90, False)]


def test_the_counts_add_up_and_the_roster_shows_rows():
    rows = [("a@x.org", "1"), ("a@x.org", "1"), (None, None), ("b@x.org", None), (None, "3"), ("c@x.org", "4")]
    ours = pd.DataFrame(rows, columns=["email", "phone"])
    result = blindalign.rehearse([ours, ours[1:5]], **EITHER)[0]
    report = result.report
    assert (report.blank_keys, report.duplicate_rows, report.common, len(result.unmatched)) == (1, 2, 2, 4)
    assert [party["keys"] for party in report.parties] == [6, 4]
    assert report.passes == [{"columns": ["email"], "common": 1}, {"columns": ["phone"], "common": 1}]
    assert result.table.to_dict("list")["matched_by"] == [1, 2]
    with pytest.raises(blindalign.InputError, match="repeats"):
        blindalign.rehearse([ours, ours], duplicates="refuse", **EITHER)


def test_either_key_can_meet_a_partners_hashes():
    plain = pl.DataFrame({"email": ["A.b@gmail.com", None], "phone": [None, "020 7946 0001"]})
    hashed = pl.DataFrame(
        {"e": [sha256(b"ab@gmail.com").hexdigest(), None], "p": [None, sha256(b"+442079460001").hexdigest()]}
    )
    with blindalign.Host() as host, ThreadPoolExecutor() as pool:
        guest = pool.submit(blindalign.join, host.invites["guest"], hashed, "e", or_key="p")
        result = host.align(plain, "email:email", or_key="phone:phone", region="GB", hash="sha256")
    assert result.rows.tolist() == guest.result().rows.tolist() == [0, 1]


def test_traffic_follows_from_the_rows_and_the_counts_alone():
    def traffic(phones):
        ours = pl.DataFrame({"email": [f"a{n}" for n in range(300)], "phone": phones, "born": "d1"})
        theirs = ours.with_columns(
            email=pl.format("a{}", pl.int_range(200, 500)), phone=pl.format("q{}", pl.int_range(300))
        )
        results = blindalign.rehearse([ours, theirs], ["email", "born"], agree=1, personal="born", or_key="phone")
        return [(result.report.bytes_sent, result.report.common) for result in results]

    assert traffic([f"p{n}" for n in range(300)]) == traffic([""] * 300) == traffic(["p1"] * 300)


def test_a_further_key_that_matches_nobody_is_noted():
    def table(prefix):
        return pl.DataFrame(
            {"email": [f"{prefix * (n > 9)}a{n}" for n in range(200)], "phone": [f"{prefix}{n}" for n in range(200)]}
        )

    notes = blindalign.rehearse([table(""), table("86")], **EITHER)[0].report.notes
    assert any(note.startswith("Pass 2 (phone) matched nobody, though 190 rows") for note in notes)


@pytest.mark.parametrize(
    ("options", "naming"),
    [
        ({"agree": 2}, "needs personal="),
        ({"personal": "a"}, "without agree="),
        ({"agree": 3, "personal": "a"}, "less than the number"),
        ({"agree": 0, "personal": "a"}, "agree= must be"),
        ({"agree": 2, "personal": "d"}, "'d', which is not one"),
        ({"key": [f"c{n}" for n in range(60)], "agree": 2, "personal": "c59"}, "more than 256 passes"),
        ({"or_key": ["d"] * 256}, "more than 256 passes"),
        ({"or_key": "d+"}, "or_key="),
        ({"or_key": "d+D"}, "twice"),
        ({"or_key": "missing"}, "no column 'missing'"),
        ({"or_key": "d", "duplicates": "keep"}, "several passes"),
        ({"or_key": "d", "reveal": "count"}, "several passes"),
        ({"or_key": "d", "reveal": "pairwise"}, "several passes"),
        ({"or_key": "d", "hash": "md5"}, "one column"),
    ],
)
def test_bad_options_are_refused_with_the_cure(options, naming):
    table = pl.DataFrame({name: ["1"] for name in COLUMNS})
    with pytest.raises(blindalign.InputError, match=naming):
        blindalign.rehearse([table, table], **{"key": ["a", "b", "c"], **options})


def test_no_column_is_shadowed_and_no_set_prepared(tmp_path):
    table = pl.DataFrame({"email": ["a"], "phone": ["1"], "matched_by": [1]})
    with pytest.raises(blindalign.InputError, match="Rename"):
        blindalign.rehearse([table, table], **EITHER)
    with pytest.raises(blindalign.InputError, match="several passes"):
        blindalign.prepare(table, protocol="ecdh", out=tmp_path / "set", **EITHER)


def test_all_256_passes_can_match():
    ours = pl.DataFrame({f"c{n}": [f"k{n}" if row == n % 2 else None for row in range(2)] for n in range(256)})
    theirs = ours.with_columns(pl.lit(None, pl.String).alias(f"c{n}") for n in range(1, 255))
    result = blindalign.rehearse([ours, theirs], "c0", or_key=ours.columns[1:], protocol="bloom")[0]
    assert result.table["matched_by"].to_list() == [1, 256]


SEVEN = KeyOptions(key=("a:name", *"bcdefg"), agree=3, personal=("C", "a"), or_key=(("h:int", "a"),))


def test_passes_that_differ_are_terms_that_differ_and_names_are_not():
    def changed(**options):
        return matching_terms(KeyOptions(**vars(SEVEN) | options)) != matching_terms(SEVEN)

    assert len(plan_of(SEVEN).passes) == 84 and matching_terms(SEVEN)["passes"] == "84"
    assert (
        changed(agree=4) and changed(personal=("a", "b")) and changed(or_key=(("h", "a:int"),)) and changed(or_key=())
    )
    assert not changed(personal=("a", "c"), or_key=(("x:int", "y"),), duplicates="first")
    with blindalign.Host() as host, ThreadPoolExecutor() as pool:
        table = pl.DataFrame({"email": ["a"], "phone": ["1"]})
        guest = pool.submit(blindalign.join, host.invites["guest"], table, "email")
        with pytest.raises(blindalign.PeerError, match="terms differ"):
            host.align(table, **EITHER)
        assert "or_key" in str(guest.exception())


def test_a_guest_is_told_all_that_must_match():
    assert " ".join(guest_key_words(SEVEN)).replace("YOUR_COLUMN_", "") == (
        "--key 1:name --key 2 --key 3 --key 4 --key 5 --key 6 --key 7 "
        "--agree 3 --personal 1 --personal 3 --or-key 8:int+9"
    )
