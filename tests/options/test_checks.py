from pathlib import Path

import pytest

from blindalign import InputError, inspect
from blindalign.alignment.api import HostKeywords
from blindalign.alignment.offline import PrepareKeywords
from blindalign.options import declaring
from blindalign.storage import Location


def check_options(given):
    return declaring.check_options(PrepareKeywords if "lookups" in given else HostKeywords, given)


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("memory", "1GB", 10**9),
        ("memory", "1.5 g", 1_500_000_000),
        ("memory", "512MiB", 2**29),
        ("memory", 800_000_000, 800_000_000),
        ("threads", "4", 4),
        ("lookups", "1e8", 10**8),
        ("max_peer_keys", 0, 0),
        ("wait", "0.5", 0.5),
        ("rsa_bits", "3072", 3072),
        ("protocol", "RSA", "rsa"),
        ("key", "id", ("id",)),
        ("key", ["a", 2], ("a", "2")),
        ("report", Path("r.json"), (Location.of("r.json"),)),
    ],
)
def test_text_and_python_values_mean_the_same(name, given, value):
    assert check_options({name: given}) == {name: value}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("memory", ["CANARY", "-1GB", "0", "1 iB", "", True, "9" * 400]),
        ("threads", ["CANARY", 0, 1.5, True, 10**400, "inf"]),
        ("timeout", ["CANARY", 0, -1, "nan", "inf", []]),
        ("rsa_bits", [1024, "CANARY"]),
        ("duplicates", ["CANARY", True]),
        ("key", ["", [None], {"a", "b"}, b"\xff".decode]),
        ("out", ["", 3, "a\0b"]),
        ("force", ["no", 1]),
        ("confirm", [True]),
    ],
)
def test_a_bad_value_is_refused_by_its_keyword_without_being_repeated(name, values):
    for value in values:
        with pytest.raises(InputError, match=f"^{name}= must be") as refusal:
            check_options({name: value})
        assert "CANARY" not in str(refusal.value)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean duplicates"):
        check_options({"duplicate": "keep"})


def test_a_mistyped_key_is_answered_with_what_was_probably_meant(tmp_path):
    (tmp_path / "a.csv").write_text("id,n,m\nk,1,2\n")
    with pytest.raises(InputError, match="the kinds are exact, nocase"):
        inspect(tmp_path / "a.csv", "id:mail")
    with pytest.raises(InputError, match="several columns"):
        inspect(tmp_path / "a.csv", "id,n")
    with pytest.raises(InputError) as refusal:
        inspect(tmp_path / "a.csv", "email")
    assert "kinds" not in str(refusal.value)
