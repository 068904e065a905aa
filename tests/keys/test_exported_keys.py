"""Keys as programs export them: spellings that are no part of a key, and values that are no key at all."""

import base64
import hashlib
import random
import subprocess
import uuid

import pandas as pd
import pytest
from support.keys import BLANK, digests, expected, refusal, write_csv
from support.postgres import postgres

import blindalign

UUID = "6f9619ff-8b86-4011-b42d-00c04fc964ff"
SHA, MD5 = hashlib.sha256(b"ana").digest(), hashlib.md5(b"ana").digest()
SPELLINGS = {
    "1001": [
        "\u200b1001",
        "10\u00ad01\u200e",
        "\ufeff 1001",
        "１００１",
        '="1001"',
        '=" 1001"',
        "'1001",
        "`1001",
        "\t1001",
    ],
    "René": ["Rene\u200d\u0301", '="René"'],
    UUID: [f"{{{UUID.upper()}}}", f"({UUID})", f"urn:uuid:{UUID}", f"'{{{UUID}}}"],
    SHA.hex(): [f"0x{SHA.hex().upper()}", f"\\x{SHA.hex()}", f"\\\\x{SHA.hex()}", base64.b64encode(SHA).decode()],
    MD5.hex(): [base64.b64encode(MD5).decode(), base64.urlsafe_b64encode(MD5).decode(), f"'{MD5.hex()}"],
    "f" * 32: ["'" + "F" * 32],
}
MARKERS = ["\\N", "NULL", "null", "None", "nan", "NaN", "NaT", "N/A", "#N/A", "<NA>", "#REF!", " NULL ", '="NULL"']
MARKERS += ["undefined", "(none)", "#NV", "#WERT!", "#¡VALOR!", "#ЗНАЧ!", "1.#QNAN"]
MARKERS += [".", "-", "--", "?", "***", "( ) -", "—", "…", '=""', "\u200b"]
MARKERS += [hashlib.md5(b"").hexdigest().upper(), base64.b64encode(hashlib.sha256(b"").digest()).decode()]
COLUMNS = {
    "addresses": [f"u{n}@example.org" for n in range(40)],
    "small numbers": [str(n) for n in range(1, 41)],
    "phone numbers": [str(13800138000 + n) for n in range(40)],
    "UUIDs": [str(uuid.UUID(bytes=hashlib.md5(bytes([n])).digest())) for n in range(40)],
    "digests": [hashlib.sha256(bytes([n])).hexdigest() for n in range(40)],
    "codes": [f"CX-{n * 37}" for n in range(40)],
    "hex codes": [hashlib.md5(bytes([n])).hexdigest()[:6] for n in range(40)],
    "a little dirty": [f"u{n}@example.org" for n in range(38)] + ["u1@localhost", "call 555"],
}


@pytest.mark.parametrize("kind", ["", ":nocase", ":code", ":name"])
@pytest.mark.parametrize("plain", SPELLINGS)
def test_a_spelling_is_no_part_of_the_key_under_any_kind_or_hash(plain, kind):
    for options in ({}, {"hash": "md5"}):
        assert set(digests(SPELLINGS[plain], kind, **options)) == set(digests([plain], kind, **options)) != {BLANK}


def test_exact_insists_on_all_of_it():
    keys = [*SPELLINGS["1001"], *SPELLINGS[UUID], *MARKERS[:21], "138****8000", "1.38E10", "1001.0"]
    assert digests(keys, ":exact") == expected(*keys)
    keys = [*COLUMNS["phone numbers"], "Total", "0"]
    assert digests(keys, ":exact") == expected(*keys)


def test_look_alikes_of_those_spellings_stay():
    keys = [
        "'t Hart",
        "0x1F",
        "{1001}",
        '="1001',
        "=1001",
        "1E5",
        "a*b*1",
        "A" * 21 + "B==",
        "1,001",
        "Nat",
        "Nan",
        "Null",
    ]
    assert digests(keys) == expected(*keys)


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("", "ana"),
        (":nocase", "ana"),
        (":name", "ana"),
        (":code", "A1"),
        (":int", "7"),
        (":email", "a@b.cd"),
        (":date", "1990-03-25"),
        (":phone", "+442079460958"),
    ],
)
def test_a_marker_is_blank_under_every_kind_and_hash(kind, key):
    assert digests([key, *MARKERS], kind) == expected(key, *[None] * len(MARKERS))
    assert digests([key, *MARKERS], kind, hash="sha256")[1:] == [BLANK] * len(MARKERS)


@pytest.mark.parametrize(
    ("kind", "null", "keys"),
    [
        ("", "none@example.org", ["a@example.org", "None@Example.org"]),
        ("", "-1", ["7", "-1.0"]),
        (":int", "9999", ["7", "09999"]),
        (":date", "1900-01-01", ["1990-03-25", "1 Jan 1900"]),
        (":date", "never", ["1990-03-25", "never"]),
        (":name", "不详", ["wang", "不详"]),
        (":exact", "NULL", ["null", "NULL"]),
    ],
)
def test_a_users_own_marker_is_blank_however_it_is_spelled(kind, null, keys):
    assert digests(keys, kind, null=(null,)) == expected(keys[0], None)


@pytest.mark.parametrize("block_bytes", [100, 1 << 20])
@pytest.mark.parametrize("column", COLUMNS)
def test_a_stray_word_is_blank(tmp_path, column, block_bytes):
    keys = COLUMNS[column]
    table = write_csv(tmp_path, "合计", *keys, *["unknown"] * 50, "Grand total")
    assert digests(table, "id", block_bytes=block_bytes) == expected(None, *keys, *[None] * 51)


@pytest.mark.parametrize(
    "keys",
    [
        ["NA", "DE", "FR"],
        ["ann", "bob42", "cy7", "dee", "eve"],
        ["ann", *(f"{'user'[: n % 4 + 1]}{'x' * (n % 3)}{n}" for n in range(300))],
        ["facade", *COLUMNS["hex codes"]],
        [f"{n:x}" for n in range(0, 300_000, 101)],
        ["M", "F"] * 20 + ["1", "2", "9"],
        [*COLUMNS["addresses"], "a", "b", "c", "d"],
        [str(n) for n in range(50)],
        [f"{n:011}" for n in range(50)],
        [str(uuid.UUID(int=n)) for n in range(50)],
    ],
)
def test_a_word_or_a_zero_that_could_be_a_key_stays(keys):
    assert digests(keys) == expected(*keys)


def test_stray_words_are_at_most_a_hundredth_of_the_distinct_keys():
    words, numbers = [f"w{'o' * size}rd" for size in range(11)], [str(n) for n in range(990)]
    assert digests(words[:10] * 30 + numbers).count(BLANK) == 300
    assert digests(words + numbers * 3).count(BLANK) == 0


@pytest.mark.parametrize(
    ("kind", "keys", "strays"),
    [
        ("", COLUMNS["phone numbers"], ["0", "00000000000", "0.0"]),
        ("", COLUMNS["UUIDs"], [str(uuid.UUID(int=0))]),
        ("", [f"123-45-{n:04}" for n in range(9)], ["000-00-0000"]),
        (":int", COLUMNS["phone numbers"], ["0", "Total"]),
        (":phone", ["+" + "86" + key for key in COLUMNS["phone numbers"]], ["0", "none given"]),
        (":date", [f"1990-03-{day}" for day in range(10, 30)], ["0000-00-00", "inconnu"]),
        (":email", COLUMNS["addresses"], ["NA", "0"]),
    ],
)
def test_zeros_among_long_numbers_and_words_under_a_kind_are_blank(kind, keys, strays):
    assert digests(keys + strays, kind) == expected(*keys, *[None] * len(strays))


def test_a_repeated_header_is_stray_though_it_has_digits(tmp_path):
    table = write_csv(tmp_path, *COLUMNS["digests"], "sha256", header=["sha256"])
    assert digests(table, "sha256") == expected(*COLUMNS["digests"], None)


CUT = [f"4409811990032{n}000" for n in range(10, 30)]


@pytest.mark.parametrize("kind", ["", ":nocase", ":int", ":code", ":phone"])
@pytest.mark.parametrize(
    ("keys", "naming"),
    [
        (["138****8001"], "masked"),
        (["•••• 1234"], "masked"),
        (["XXX-XX-1234"], "masked"),
        (["+86 138xxxx8001"], "masked"),
        (["#### #### #### 1234"], "masked"),
        (["a***@example.org"], "masked"),
        (["1.38E10"], "spreadsheet"),
        (["1,38E+10"], "spreadsheet"),
        (CUT, "spreadsheet"),
    ],
)
def test_a_key_that_has_lost_characters_stops_the_run_or_is_blank(keys, naming, kind):
    message = refusal(keys, kind)
    assert naming in message and ":exact" in message and keys[0] not in message
    assert set(digests(keys, kind, skip_invalid=True)) == {BLANK}


@pytest.mark.parametrize("keys", [CUT[1:], CUT[:5] * 9, [*CUT, "440981199003210001"], [key[:15] for key in CUT]])
def test_long_numbers_that_may_end_in_zeros_by_chance_stay(keys):
    assert digests(keys, block_bytes=100) == expected(*keys)


def test_codes_with_several_xs_are_no_masks():
    keys = ["BOFAUS3NXXX", "XXXX1234", "AXXXX123456", "1XX2XX34567", "12XxXx34567", "XXX1234567"]
    assert digests(keys) == expected(*keys)


def test_the_report_and_inspect_say_which_rows_were_taken_as_blank(tmp_path):
    table = write_csv(tmp_path, "\\N", *COLUMNS["addresses"], "CANARY")
    report = blindalign.rehearse([table, table], "id")[0].report
    assert (report.blank_keys, report.common) == (2, 40)
    assert "1 marker (row 2)" in report.notes[0] and "1 stray value (row 43)" in report.notes[1]
    shown = str(blindalign.inspect(table, "id"))
    assert all(note in shown for note in report.notes) and "CANARY" not in shown and "2 blank" in shown


def clean_keys(rng):
    """Distinct keys of one sort, among them near neighbours and what looks like damage."""
    make = rng.choice(
        [
            lambda: str(rng.randrange(10 ** rng.randrange(1, 19))).zfill(rng.choice([0, 0, 8])),
            lambda: "".join(rng.choices("0123456789abcdef", k=6)),
            lambda: "".join(rng.choices("aAbB01", k=rng.randrange(1, 7))),
            lambda: f"{rng.randrange(300)}.{rng.randrange(3)}",
            lambda: "".join(rng.choices("ab.+1", k=4)) + "@gmail.com",
            lambda: base64.b64encode(rng.randbytes(rng.choice([16, 32]))).decode(),
            lambda: str(uuid.UUID(int=rng.getrandbits(128))),
            lambda: "".join(rng.choices("王李张éeÉ", k=3)),
        ]
    )
    return sorted({make() for _ in range(200)})


@pytest.mark.parametrize("seed", range(30))
def test_distinct_clean_keys_are_never_merged_or_lost(seed):
    keys = [key for key in clean_keys(random.Random(seed)) if key.strip("0")]
    assert len(set(digests(keys)) - {BLANK}) == len(keys)


@pytest.mark.parametrize("seed", range(30))
def test_no_rule_depends_on_the_order_of_the_rows_or_on_the_blocks(tmp_path, seed):
    rng = random.Random(seed)
    keys = rng.choice([clean_keys(rng), [f"{n}.0" for n in range(10**6, 10**6 + 150)], CUT, COLUMNS["hex codes"]])
    dirt = [*MARKERS[:3], "Total", "id", "facade", "NA", "0", "7", "7.5", "'12", "1**2*", "1.2E10", "1" * 18, ""]
    keys = keys + rng.choices(rng.sample(dirt, rng.randrange(8)) or [""], k=rng.choice([5, 60]))
    key, seen = "id" + rng.choice(["", "", ":nocase", ":int", ":code"]), []
    for block_bytes in (1 << 20, 700, 150):
        found = digests(write_csv(tmp_path, *keys), key, block_bytes=block_bytes, skip_invalid=True)
        seen.append(sorted(zip(keys, found, strict=True)))
        keys = sorted(keys) if len(seen) == 1 else rng.sample(keys, len(keys))
    assert seen[0] == seen[1] == seen[2]


def assert_pairs_only_the_first(count, *tables, key):
    results = blindalign.rehearse(list(tables), key)
    assert all(sorted(result.rows) == list(range(count)) for result in results)


def test_exports_by_postgresql_pair_nobody_on_a_null(tmp_path):
    query = """SELECT n, CASE WHEN n <= 30 THEN n + 13800138000 END AS id,
        CASE WHEN n <= 30 THEN md5(n::text)::uuid END AS u,
        CASE WHEN n <= 30 THEN sha256(n::text::bytea) END AS digest FROM generate_series(1, 33) n ORDER BY n"""
    formats = {"a.tsv": "text", "b.csv": "csv", "c.csv": "csv, NULL 'NULL'", "d.csv": "csv, NULL '\\N', FORCE_QUOTE *"}
    with postgres() as url:
        for name, form in formats.items():
            copy = f"COPY ({query}) TO STDOUT (FORMAT {form}, HEADER)"
            (tmp_path / name).write_bytes(subprocess.check_output(["psql", "-X", url, "-c", copy]))
    numbers = [str(n).encode() for n in range(1, 31)]
    own = {
        "id": [13800138000 + n for n in range(1, 31)],
        "u": [str(uuid.UUID(bytes=hashlib.md5(n).digest())) for n in numbers],
        "digest": [hashlib.sha256(n).hexdigest() for n in numbers],
    }
    for key, keys in own.items():
        for name in formats:
            quoting = "backslash" if name == "a.tsv" else "csv"
            assert digests(tmp_path / name, key, quoting=quoting) == digests([*keys, None, None, None]), (name, key)
    assert_pairs_only_the_first(30, tmp_path / "c.csv", tmp_path / "d.csv", key="digest")


def test_exports_by_pandas_pair_nobody_on_a_missing_value(tmp_path):
    ids, days = [1001, 1002, 1003], pd.to_datetime(["1990-03-25", "1991-04-26", "1992-05-27", None])
    frame = pd.DataFrame({"float": [*ids, None], "int": pd.array([*ids, None], "Int64"), "day": days})
    frame["object"] = pd.Series([*ids, None], dtype=object)
    frame.to_csv(tmp_path / "plain.csv")
    frame.to_csv(tmp_path / "named.csv", na_rep="NaN")
    frame.astype(object).map(str).to_csv(tmp_path / "as_text.csv")
    assert "nan,<NA>,NaT,None" in (tmp_path / "as_text.csv").read_text()
    for table in tmp_path.iterdir():
        assert all(digests(table, key) == digests([*ids, None]) for key in ("float", "int", "object"))
        assert digests(table, "day:date") == expected("1990-03-25", "1991-04-26", "1992-05-27", None)
    assert_pairs_only_the_first(3, tmp_path / "as_text.csv", tmp_path / "named.csv", key="float")
