import gzip

import pytest
from support.keys import digests, expected
from support.tables import deliver, frame_of, refusal, saved

from blindalign.tables.opening import open_source


def jsonl(folder, content):
    return saved(folder, content, "table.jsonl")


def test_lines_pass_through_as_they_came(tmp_path):
    lines = '{"id": "a", "price": 0.50, "deep": {"x": [1e3]}}\n{"late":"\\u00e9","id":"b", "gap": NaN}\n'
    table = saved(tmp_path, gzip.compress(lines.replace("\n", "\r\n\r\n").encode("utf-8-sig")), "table.jsonl.gz")
    deliver(table, None, tmp_path / "rest.jsonl", common=lambda positions: positions < 0)
    assert (tmp_path / "rest.jsonl").read_text() == lines


def test_a_late_field_or_type_is_not_lost(tmp_path):
    table = jsonl(tmp_path, '{"id":1,"n":1,"pad":"%s"}\n' % ("x" * 1000) * 1100 + '{"id":"b","n":0.5,"late":true}')
    frame = frame_of(table).drop("pad")
    assert (frame.row(0), frame.row(-1)) == (("1", 1.0, None), ("b", 0.5, True))


def test_lines_with_fields_of_their_own(tmp_path):
    frame = frame_of(jsonl(tmp_path, "".join(f'{{"id":{n},"f{n}":{n}}}\n' for n in range(100))))
    assert frame.shape == (100, 101) and frame["f7"].drop_nulls().to_list() == [7]


@pytest.mark.parametrize("keys", [["900000000000000001", "123456789012345678901234567890"], ["250", "250.1"]])
def test_numbers_match_their_text(tmp_path, keys):
    assert digests(jsonl(tmp_path, "".join(f'{{"id":{key}}}\n' for key in keys)), "id") == expected(*keys)


def test_what_python_writes_for_a_missing_number_is_a_blank_key(tmp_path):
    assert digests(jsonl(tmp_path, '{"id":41.0}\n{"id":NaN}\n{"id":null}\n{}\n'), "id") == expected("41", *[None] * 3)
    assert digests(jsonl(tmp_path, '{"id":"a"}\n{"id":NaN}\n{"id":NaN}\n'), "id") == expected("a", None, None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"id":"CANARY"', "JSON object"),
        (b'["CANARY"]', "JSON object"),
        (b'{"id":"CANARY"}{"id":"b"}', "JSON object"),
        (b'{"id":"CANARY\\ud83d"}', "JSON object"),
        (b'{"id":' + b"[" * 100_000, "JSON object"),
        (b'{"id":"CANARY\xe9"}', "encoding="),
    ],
    ids=range(6),
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    message = refusal(jsonl(tmp_path, b'{"id":"a"}\n\n' + line + b'\n{"id":"z"}\n'))
    assert message.startswith("Row 3 ") and cause in message


def test_blank_lines_alone_are_an_empty_file(tmp_path):
    assert "empty" in refusal(jsonl(tmp_path, "\n\n"))


def test_small_files_without_a_last_line_end_make_one_block(tmp_path):
    for number in range(20):
        saved(tmp_path, f'{{"id":"a{number}"}}\n\n{{"id":"b{number}"}}', f"day={number}/a.jsonl")
    (block,) = open_source(tmp_path).blocks()
    assert block.frame().rows() == [(f"{letter}{number}", str(number)) for number in range(20) for letter in "ab"]
