"""What programs write where there is no value. Such a text is blank, since it would pair two strangers."""

import hashlib

#: In exactly this case, since Nat, Nan and Null are names.
NULL_MARKERS = (
    *(r"\N", r"\\N", "NULL", "null", "(null)", "(NULL)", "<null>", "<NULL>", "[null]", "[NULL]", "<nil>"),
    *("None", "nan", "-nan", "NaN", "NaT", "<NA>", "N/A", "n/a", "(blank)"),
    *("#N/A", "#NULL!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#DIV/0!"),
)
#: A pattern for Polars, which matches `-`, `?` and `...`.
PUNCTUATION_ALONE = r"^[\p{P}\s[:punct:]\u2212]+$"

#: What a program hashes when it does not notice that a value is missing.
_HASHED = ("", r"\N", "NULL", "null", "None", "nan", "NaN", "<NA>", "N/A")
HASHES_OF_NOTHING = tuple(
    hashlib.new(name, text.encode(), usedforsecurity=False).hexdigest()
    for name in ("md5", "sha1", "sha256", "sha512")
    for text in _HASHED
)
