"""Each kernel against a slow, obvious version, on text that is mostly quotes, separators and line ends."""

import random
import re

import numpy as np
import pytest
from support.tables import csv_rows

from blindalign.tables.formats.csv import scanning
from blindalign.tables.formats.csv.blocks import parse
from blindalign.tables.formats.csv.dialects import Dialect
from blindalign.tables.formats.csv.layout import Layout
from blindalign.tables.rows.numbering import Origin, RowError

SEPARATORS = [",", ";", "\t", " "]


def slow_rows(text, separator):
    """Yields each row's cells, its text and where the next starts; or a fault's name, which ends them."""
    spaces = "" if separator == " " else " *"
    quoted, bare = re.compile(f'{spaces}"((?:[^"]|"")*+)("?){spaces}'), re.compile(f"[^{separator}\r\n]*")
    at = 0
    while at < len(text):
        start, cells = at, []
        while True:
            if match := quoted.match(text, at):
                if not match[2] or text[match.end() : match.end() + 1] not in f"{separator}\r\n":
                    yield "broken quote" if match[2] else "never closed"
                    return
                cells.append(match[1].replace('""', '"'))
            else:
                match = bare.match(text, at)
                cells.append(match[0])
            at = match.end() + 1
            if text[at - 1 : at] != separator:
                break
        at += text[at - 1 : at + 1] == "\r\n"
        yield cells, text[start : match.end()], at


def slow_table(text, separator, width):
    """The rows and the places of blank ones; or the first fault and its row."""
    rows, blanks = [], []
    for index, row in enumerate(slow_rows(text, separator)):
        if isinstance(row, str):
            return row, index
        cells, line, _ = row
        if not line.strip(separator) or (len(cells) != width and not line.strip(f" \t{separator}")):
            blanks.append(len(rows))
        elif len(cells) != width:
            return f"has {len(cells)} cell", index
        else:
            rows.append(cells)
    return rows, blanks


def random_text(chance, separator, width, noise):
    def cell():
        parts = ['"', separator, "\n", "\r", ",", " ", "é", "x" * chance.randrange(70)]
        text = "".join(chance.choices(parts, k=chance.randrange(5)))
        if chance.random() < 0.5 and not re.search(f'[{separator}\r\n]|^ *"', text):
            return text
        padding = " " * (separator != " " and chance.random() < 0.2)
        return padding + '"' + text.replace('"', '""') + '"' + padding

    lines = [separator.join(cell() for _ in range(width)) * (chance.random() < 0.9) for _ in range(chance.randrange(8))]
    text = "".join(line + chance.choice(["\n", "\r\n", "\r"]) for line in lines)
    for _ in range(noise):
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(['"', separator, "\n", " ", ""]) + text[at + chance.randrange(2) :]
    return text


def load(text, separator, width):
    names = [f"c{i}" for i in range(width)]
    return parse(text.encode(), Layout(None, Dialect.CSV, separator, names, 0, 0, b""), names, Origin())


@pytest.mark.parametrize("separator", SEPARATORS)
def test_parsing_agrees_with_the_slow_parser(separator):
    chance, outcomes = random.Random(separator), set()
    for _ in range(1500):
        width = chance.choice([1, 2, 3, 12])
        text = random_text(chance, separator, width, chance.randrange(3))
        table, places = slow_table(text, separator, width)
        if isinstance(table, str):
            with pytest.raises(RowError, match=table) as caught:
                load(text, separator, width)
            assert caught.value.index == places, text
            outcomes.add(table[:3])
            continue
        rows = load(text, separator, width)
        assert csv_rows(rows.text.tobytes()) == table and rows.span.blanks.tolist() == places, text
        column = chance.randrange(width)
        data, ends = rows.text_column(column)
        cells = [part.tobytes().decode() for part in np.split(data, ends[1:])[:-1]]
        assert cells == [row[column] for row in table], text
        outcomes.add("fine")
    assert outcomes == {"fine", "bro", "nev", "has"}


@pytest.mark.parametrize("separator", SEPARATORS)
def test_the_last_row_end_is_the_slow_parser_s(separator):
    chance = random.Random(separator)
    for _ in range(1500):
        text = random_text(chance, separator, 2, 0).replace("é", "e").replace("\r\n", "\n")
        limit = chance.randint(0, len(text))
        ends = [end for _, _, end in slow_rows(text.replace("\r", "\n"), separator) if end <= limit]
        found = scanning.last_row_end(np.frombuffer(text.encode(), np.uint8), limit, ord(separator))
        assert found == max(ends, default=0), (text, limit)


def test_rows_are_taken_joined_numbered_and_framed_as_lists_are():
    chance = random.Random(0)
    for _ in range(150):
        width = chance.choice([1, 3])
        texts = [random_text(chance, ";", width, 0) for _ in range(2)]
        table = [row for text in texts for row in slow_table(text, ";", width)[0]]
        picks = chance.choices(range(len(table)), k=len(table) * 2)
        rows = load(texts[0], ";", width).followed_by([load(texts[1], ";", width)]).take(np.array(picks, np.int64))
        numbers = [chance.choice([0, 9, 10, 12345, 2**63 - 1]) for _ in picks]
        numbered = csv_rows(rows.verbatim("csv", np.array(numbers, np.int64)).tobytes())
        assert numbered == [[str(number), *table[pick]] for number, pick in zip(numbers, picks, strict=True)]
        assert [list(row) for row in rows.frame().fill_null("").rows()] == [table[pick] for pick in picks]
