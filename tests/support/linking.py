"""Matching in several passes as the manual states it, on plain text, to check the product against."""

import hashlib
from collections import Counter
from itertools import combinations


def list_passes(key, or_key=(), agree=None, personal=()):
    """Each pass's columns, and whether it is a subset."""
    sizes = range(len(key) - 1, agree - 1, -1) if agree else []
    subsets = [columns for size in sizes for columns in combinations(key, size) if set(columns) & set(personal)]
    return [(key, False), *((columns, True) for columns in subsets), *((columns, False) for columns in or_key)]


def link(tables, key, duplicates="drop", **options):
    """The pairs in the common order, each as its pass's number and its row in every table. A row is a dict."""
    passes = list_passes(key, **options)
    standing = [_standing(table, passes, duplicates) for table in tables]
    matched, found = [set() for _ in tables], []
    for number, (columns, subset) in enumerate(passes, 1):
        offers = []
        for table, rows, taken in zip(tables, standing, matched, strict=True):
            values = {row: value for row in rows if all(value := _values(table[row], columns))}
            holders = Counter(values.values())
            originals = Counter(value for value, _ in {(v, _values(table[row], key)) for row, v in values.items()})
            sharing = sum(count for count in originals.values() if count > 1)
            weak = subset and sharing > 10 and sharing > 0.002 * len(table)
            offers.append({} if weak else {v: row for row, v in values.items() if holders[v] == 1 and row not in taken})
        for value in sorted(set.intersection(*map(set, offers)), key=lambda value: _digest(number, value)):
            found.append((number, *(offer[value] for offer in offers)))
            for taken, offer in zip(matched, offers, strict=True):
                taken.add(offer[value])
    return found


def _values(row, columns):
    return tuple(row[column] for column in columns)


def _standing(table, passes, duplicates):
    if duplicates == "drop":
        return range(len(table))
    columns = [column for columns, _ in passes for column in columns]
    rows = range(len(table)) if duplicates == "last" else reversed(range(len(table)))
    return list({_values(table[row], columns): row for row in rows}.values())


def _digest(number, value):
    label = b"ba1/key:" if number == 1 else b"ba1/key%d:" % number
    return hashlib.sha256(label + b"\xff".join(text.encode() for text in value)).digest()
