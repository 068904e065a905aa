"""The lines that database clients print after the last row, such as `(2 rows affected)`. They are no rows."""

import re

from blindalign.tables.formats.text import TAIL_BYTES, without_ctrl_z

_ROWS = r"(?:rows?|records?|tuples?)(?:\(s\))?"
_KNOWN = (
    rf"\(\d[\d,]* {_ROWS}(?: affected| returned| selected)?\)",  # psql, sqlcmd, isql, Presto
    rf"\d+ {_ROWS} (?:selected|affected|returned|retrieved|fetched|in set)\.?(?: \([\d.,]+ ?sec(?:onds)?\))?",
    r"no rows selected",  # Oracle
    r"SQL> ?(?i:spool (?:off|out)|exit|quit);?",
    r"\(\d+ ?(?:行受影响|行受到影响|行记录|行|Zeilen?(?: betroffen)?|lignes?(?: affectées)?|filas?(?: afectadas)?)\)",
    r"COPY \d+",
    r"\\\.",  # The end of PostgreSQL's text format in a dump
    r"Completion time: \d{4}-[\dT:.+-]+",  # SQL Server Management Studio
    r"Time: [\d.,]+ ms(?: \([\d:.]+\))?",
    r"Elapsed: [\d:.]+",
    r"Time taken: [\d.]+ seconds(?:, Fetched:? \d+ row\(s\))?",  # Hive, Spark SQL
)
#: A count in any language. In a table of one column, that could be a cell.
_ANY_COUNT = r"\(\d+ [^\d(),;|\t\"]{1,40}(?:\(\w{1,3}\)[^\d(),;|\t\"]{0,20}){0,2}\)"
_KNOWN_LINE = re.compile(rf" *(?:{'|'.join(_KNOWN)})[ ,;|\t]*")
_COUNT_LINE = re.compile(rf" *{_ANY_COUNT} *")


def without_closing_lines(text: bytes, width: int) -> bytes:
    """`text` ends a file of that many columns, and is all of its rows or at least TAIL_BYTES of them."""
    text = without_ctrl_z(text)
    end = cut = len(text)
    lines = text[-TAIL_BYTES:].splitlines(keepends=True)
    # The first of them may be the end of a longer line.
    for line in reversed(lines[len(text) >= TAIL_BYTES :]):
        end -= len(line)
        words = line.rstrip(b"\r\n").decode(errors="replace")
        if _KNOWN_LINE.fullmatch(words) or (width > 1 and _COUNT_LINE.fullmatch(words)):
            cut = end
        elif words.strip(" ,;|\t"):
            break
    return text[:cut]
