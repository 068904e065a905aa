import base64
import hashlib
import random
import re
import subprocess
import sys
import unicodedata
import uuid

import pytest
from support.keys import BLANK, digest, digests, expected, refusal, write_csv

from blindalign.keys import forms
from blindalign.keys.texts import Texts, pack

UUID = "123e4567-e89b-12d3-a456-426614174000"


def test_digests_are_pinned_since_parties_run_different_releases(tmp_path):
    assert digests(write_csv(tmp_path, "42", " Ana@Example.COM", "Rene\u0301"), "id") == [
        hashlib.sha256(b"ba1/key:42").digest()[:16],
        hashlib.sha256(b"ba1/key:ana@example.com").digest()[:16],
        hashlib.sha256(b"ba1/key:Ren\xc3\xa9").digest()[:16],
    ]
    table = write_csv(tmp_path, ["+007", "25.3.1990", "020 7946 0958", "Straße"], header="abcd")
    assert digests(table, "a:int", "b:date", "c:phone", "d:nocase", region="GB") == [
        hashlib.sha256(b"ba1/key:7\xff1990-03-25\xff+442079460958\xffstrasse").digest()[:16]
    ]
    # Written out, so that no shared helper can move both sides at once.
    assert digests(["42"])[0].hex() == "2884e4334d32eabcfce13760a7a16e45"


def test_case_is_dropped_only_where_it_means_nothing(tmp_path):
    cases = {
        "ÉVA@Exämple.FR\u00a0": "éva@exämple.fr",
        UUID.upper(): UUID,
        "AB" * 16: "ab" * 16,
        "11010519491231002x": "11010519491231002X",
        **{same: same for same in ("AB" * 15, "aB1", "0042", "NA", "1E5", "@Ana.B", "A B@c.d", "Ａ1", "1101x")},
        "\u3000": None,
        "": None,
    }
    assert digests(write_csv(tmp_path, *cases), "id") == expected(*cases.values())


HEX = "[0-9a-fA-F]"
ANY_UUID = "-".join(f"{HEX}{{{size}}}" for size in (8, 4, 4, 4, 12))
SPACES = " \t\n\v\f\r"


def unwrapped(text):
    wrappings = rf"\{{({ANY_UUID})\}}|\(({ANY_UUID})\)|(?i:urn:uuid:)({ANY_UUID})|(?:0|\\|\\\\)[xX]({HEX}{{32,}})"
    found = re.fullmatch(wrappings, text)
    if re.fullmatch(r"[\w+/-]{22}==|[\w+/-]{43}=", text, re.ASCII):
        plain = text.replace("-", "+").replace("_", "/")
        return raw.hex() if base64.b64encode(raw := base64.b64decode(plain)).decode() == plain else text
    return found[found.lastindex] if found else text


def slow_rule(text):
    text = unicodedata.normalize("NFC", text.replace("\u200b", "").replace("１", "1")).strip(SPACES + "\u00a0")
    if found := re.fullmatch('="(.+)"', text):
        text = found[1].strip(SPACES)
    elif text[:1] in ("'", "`"):
        rest = unwrapped(text[1:])
        padded = len(rest.encode()) in (24, 44) and rest.endswith("=")
        if padded or re.fullmatch(rf"[+-]?\d.*|{ANY_UUID}|{HEX}{{32,}}", rest):
            text = text[1:]
    text = unwrapped(text)
    if re.fullmatch(rf"[^@\s]+@[^@\s]+\.[^@\s]+|{HEX}{{32,}}|{ANY_UUID}", text, re.ASCII):
        return text.lower()
    return text.upper() if re.fullmatch(r"\d{17}x", text) else text


PATTERNS = {
    forms.WHOLE_FLOAT: r"-?(0|[1-9]\d*)\.0+",
    forms.ROUNDED: r"-?\d([.,]\d+)?[eE][+-]\d+|-?\d[.,]\d+[eE]\d+",
    forms.MASKED: r"(?=.*[\d@])(.*\*){3}.*",
    forms.LONG: r"-?[1-9]\d{15,}(\.0+)?",
    forms.CUT: r"-?[1-9]\d{14}0+(\.0+)?",
    forms.EMAIL: r"[^@\s]+@[^@\s]+\.[^@\s]+",
    forms.UUID: ANY_UUID,
    forms.WORD: r"(?![a-f]{32,}$)(?=.*[a-zA-Z\x80-\uffff])[^\d@]+",
    forms.ZERO: r"(?=.*0)[^1-9a-zA-Z\x80-\uffff]+",
    forms.PUNCTUATION: r"(?![^@\s]+@[^@\s]+\.[^@\s]+$)[^\da-zA-Z\x80-\uffff]+",
    forms.LISTED: r"NULL|a@b\.c",
}


def test_the_kernel_agrees_with_the_rule_written_as_patterns():
    rng, digest = random.Random(1), hashlib.sha256(b"a").digest()
    seeds = ["A@b.C", "aB.c@De.f.G", UUID, f"{{{UUID}}}", f"urn:uuid:{UUID}", "Ab" * 16, "0x" + "Ab" * 16, ""]
    seeds += [
        "\\\\x" + "1f" * 16,
        "1" * 17 + "x",
        "-10.00",
        "0.0",
        "-1.3E+10",
        "1.3e5",
        '="01"',
        "'12",
        "1***2",
        "NULL",
    ]
    seeds += ["1" * 15 + "00", *(base64.b64encode(some).decode() for some in (digest, digest[:16]))]
    texts = []
    for _ in range(40_000):
        text = list(rng.choice(seeds))
        for _ in range(rng.randrange(4)):
            at = rng.randint(0, len(text))
            text[at : at + rng.randrange(2)] = rng.choice(["", *"001@.,-+*eExXG \t{}É\u200b１"])
        texts.append(rng.choice(["", "", "", "'"]) + "".join(text))
    scanned = forms.default_rule(Texts.from_list([text.encode() for text in texts]), (b"NULL", b"a@b.c"))
    assert all(map(scanned.count, PATTERNS))
    for text, compared, found in zip(texts, scanned.texts.to_list(), scanned.forms.tolist(), strict=True):
        slow = slow_rule(text)
        assert compared.decode() == slow, text
        wanted = [form for form, pattern in PATTERNS.items() if re.fullmatch(pattern, slow, re.ASCII)]
        assert [form for form in PATTERNS if found & form] == wanted, text


def test_packing_agrees_with_a_plain_join():
    rng = random.Random(2)
    columns = [[b"ab"[: rng.randrange(3)] * rng.randrange(1, 9) for _ in range(500)] for _ in range(3)]
    packed = Texts.from_offsets(*pack([Texts.from_list(column) for column in columns]))
    assert packed.to_list() == [b"\xff".join(row) if all(row) else b"" for row in zip(*columns, strict=True)]


def test_column_boundaries_count_and_any_blank_blanks_the_key(tmp_path):
    table = write_csv(tmp_path, ["12", "3"], ["1", "23"], ["x,y", "z"], ["N", " "], ["", "N"], header="pq")
    assert digests(table, "p", "q") == [digest("12", "3"), digest("1", "23"), digest("x,y", "z"), BLANK, BLANK]


@pytest.mark.parametrize(
    ("written", "compared"),
    [
        (["41.0", "", "-7.00", "-0.0"], ["41", None, "-7", "0"]),
        (["250.0", "250.1"], ["250.0", "250.1"]),
        (["250.0", "251", "007", "Total", "\\N"], ["250", "251", "007", None, None]),
        (["042.0", "41.0"], ["042.0", "41.0"]),
    ],
)
def test_floats_become_integers_only_if_all_are_whole(tmp_path, written, compared):
    assert digests(write_csv(tmp_path, *written), "id") == expected(*compared)


def test_one_number_rounded_by_a_spreadsheet_stops_the_run(tmp_path):
    table = write_csv(tmp_path, "1", "2", "1.38E+10")
    message = refusal(table, "id")
    assert "spreadsheet" in message and "row 4" in message and ":exact" in message and "1.38" not in message
    assert digests(table, "id:exact") == expected("1", "2", "1.38E+10")


PHONES = ["+86 138 0013 8000", "138-0013-8000", "(202) 555-0143", "202.555.0143", "020 7946 0958", "06 12 34 56 78"]
DATES = [
    "25/03/1990",
    "03/04/1990",
    "3/25/90",
    "25.03.1990",
    "25-MAR-90",
    "March 5, 1990",
    "1990/03/25",
    "1990年3月5日",
]


@pytest.mark.parametrize(("key", "cure"), [*((key, ":phone") for key in PHONES), *((key, ":date") for key in DATES)])
def test_a_column_that_would_lose_matches_names_its_cure(tmp_path, key, cure):
    table = write_csv(tmp_path, key)
    assert cure in refusal(table, "id") and key not in refusal(table, "id")
    assert digests(table, "id:exact") == expected(key)


@pytest.mark.parametrize(
    "key",
    [
        "+8613800138000",
        "012-34-5678",
        "192.168.100.200",
        "123.456.789-09",
        "02134-5678",
        "978-3-16-148410-0",
        "811218-9876",
        "2024-000123",
        "0001-000123",
        "4111-1111-1111-1111",
        "40-47-84",
        "1.2.10",
        "1990-03-25",
        "1990-03-25T10:00:00",
        "19900325",
        "12-ABC-1990",
    ],
)
def test_other_codes_are_not_taken_for_phones_or_dates(tmp_path, key):
    assert digests(write_csv(tmp_path, key), "id") == expected(key)


def test_only_a_majority_of_formatted_phones_stops_the_run(tmp_path):
    assert len(digests(write_csv(tmp_path, *PHONES[:2], "c1", "c2"), "id")) == 4
    assert ":phone" in refusal(write_csv(tmp_path, *PHONES[:2], "c1", "", ""), "id")


@pytest.mark.parametrize("name", ["md5", "sha256"])
def test_a_hashed_key_meets_a_partners_hex(tmp_path, name):
    theirs = digests(write_csv(tmp_path, hashlib.new(name, b"ana@example.com").hexdigest().upper(), ""), "id")
    assert digests(write_csv(tmp_path, " Ana@Example.com", " "), "id", hash=name) == theirs
    assert digests(write_csv(tmp_path, "ANA@EXAMPLE.COM", ""), "id:nocase", hash=name) == theirs


def test_ordinary_keys_in_a_csv_file_need_no_polars(tmp_path):
    table = write_csv(tmp_path, ["1", "A@b.cd", str(uuid.UUID(int=7)), "AB-12", "1990-03-25"], header="abcde")
    program = f"""
import sys
from blindalign.engines import LocalEngine
from blindalign.options import KeyOptions
from blindalign.progress import Progress
from blindalign.alignment.acquire import acquire
from blindalign.tables.opening import open_source
for key in (tuple("abcde"), ("a:int", "b:nocase", "c:exact", "e:date")):
    assert acquire(open_source({str(table)!r}), KeyOptions(key), LocalEngine(), Progress()).rows == 1
assert not {{"polars", "phonenumbers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
