import pytest
from support.keys import digests, expected, refusal, write_csv

from blindalign.errors import InputError
from blindalign.keys.spec import key_terms
from blindalign.options import KeyOptions


def test_terms_hold_kinds_and_never_names():
    assert key_terms(KeyOptions(("a", "b:DATE"))) == {"--key columns": "2", "--key kinds": "none, date"}
    assert key_terms(KeyOptions(("a:phone",), hash="md5")) == key_terms(KeyOptions(("b",))) == key_terms(KeyOptions())


@pytest.mark.parametrize(
    ("header", "key", "compared"),
    [
        ("dc:id", "dc:id", "07"),
        ("dc:id", "dc:id:int", "7"),
        ("Number:", "Number:", "07"),
        ("born:date", "born:date:", "07"),
        ("born:date", "born:date:int", "7"),
    ],
)
def test_a_name_may_hold_a_colon(tmp_path, header, key, compared):
    assert digests(write_csv(tmp_path, "07", header=[header]), key) == expected(compared)


@pytest.mark.parametrize(
    ("options", "naming"),
    [
        (KeyOptions(("a", "b"), hash="md5"), "one column"),
        (KeyOptions(("a",), hash="sha1"), "md5 or sha256"),
        (KeyOptions(("a",), duplicates="some"), "duplicates="),
        (KeyOptions(("a", ":int")), "name"),
        (KeyOptions(("a",), region="GB"), ":phone"),
        (KeyOptions(("a:int",), date_format="%d/%m/%Y"), ":date"),
    ],
)
def test_options_that_make_no_sense_together_are_refused(options, naming):
    with pytest.raises(InputError, match=naming):
        key_terms(options)


def test_a_table_needs_its_key_named_once(tmp_path):
    assert 'key="COLUMN"' in refusal(write_csv(tmp_path, "1"))
    assert "twice" in refusal(write_csv(tmp_path, "1"), "id", "ID")
