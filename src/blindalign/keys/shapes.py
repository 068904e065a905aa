"""Shapes such as 999-9999, by which two parties can compare their keys without showing one."""

import re
from collections import Counter

import polars as pl

from blindalign.keys import forms
from blindalign.keys.texts import Texts, pack

LEGEND = "9 is a digit, A and a are letters, x is another letter, _ is white space, and * means more of the same."

_NAMES = {forms.EMAIL: "e-mail address", forms.UUID: "UUID", forms.HEX_DIGEST: "hex digest of {} digits"}
_MASK = bytes.maketrans(
    bytes(range(128)),
    bytes(
        ord("9" if c.isdigit() else "A" if c.isupper() else "a" if c.islower() else "_" if c.isspace() else c)
        if c.isprintable() or c.isspace()
        else ord("?")
        for c in map(chr, range(128))
    ),
)
#: A longer or more varied shape says little about a column and much about one key.
_LONGEST, _MOST_MARKS, _MOST_CHANGES = 48, 10, 4


def count_shapes(texts: Texts) -> Counter[str]:
    found = forms.default_rule(texts)[1]
    masked = pack([texts])[0].tobytes().translate(_MASK)
    frame = pl.DataFrame({"form": found, "shape": Texts.from_lengths(masked, texts.ends - texts.starts).to_series()})
    form, shape = pl.col("form"), pl.col("shape")
    size = shape.str.strip_chars("_").str.len_chars()
    varied = (
        (size > _LONGEST)
        | (shape.str.count_matches("9[aA]|[aA]9|aA") > _MOST_CHANGES)
        | (shape.str.count_matches("[[:punct:]]") > _MOST_MARKS)
    )
    named = form.is_in(list(_NAMES))
    counts = (
        frame.filter(form != forms.BLANK)
        .group_by(form, pl.when(~named & ~varied).then(shape), size.alias("size"))
        .len()
    )
    shapes: Counter[str] = Counter()
    for its_form, its_shape, its_size, count in counts.iter_rows():
        name = _NAMES.get(its_form, "mixed text of {} characters").format(its_size)
        shapes[name if its_shape is None else _shown(its_shape)] += count
    return shapes


def _shown(shape: str) -> str:
    shape = re.sub(r"[^\x00-\x7f]", lambda c: "x" if c[0].isalnum() else "_" if c[0].isspace() else "?", shape)
    if not re.search("[9Aax]", shape):
        return "punctuation only"
    return re.sub(r"([Aax])\1{3,}", r"\1\1\1*", shape)
