"""What programs write where there is no value. Such a text is blank, since it would pair two strangers."""

import hashlib

#: In exactly this case, since Nat, Nan and Null are names.
NULL_MARKERS = (
    *(r"\N", r"\\N", "NULL", "null", "(null)", "(NULL)", "<null>", "<NULL>", "[null]", "[NULL]", "<nil>"),
    *("None", "nan", "-nan", "NaN", "NaT", "<NA>", "N/A", "n/a", "(blank)"),
    *("#N/A", "#NULL!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#DIV/0!"),
)
#: No key either, though `(none)` may be a category elsewhere. They are written as the default rule leaves them.
KEY_MARKERS = (
    *("undefined", "(none)", "<none>", "(empty)", "-NaN", "1.#QNAN", "-1.#IND", "#NA", "#N/A N/A"),
    *("#SPILL!", "#CALC!", "#ERROR!"),
    # A spreadsheet writes its errors in its user's language.
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#N/B", "#WAARDE!", "#VERW!", "#NAAM?"),
    *("#N/D", "#VALOR!", "#¡VALOR!", "#¡REF!", "#¡DIV/0!", "#¿NOMBRE?", "#VALORE!", "#RIF!", "#NOME?"),
    *("#Н/Д", "#ЗНАЧ!", "#ССЫЛКА!", "#ИМЯ?", "#ДЕЛ/0!"),
)
#: A pattern for Polars, which matches `-`, `?` and `...`.
PUNCTUATION_ALONE = r"^[\p{P}\s[:punct:]\u2212]+$"

#: What a program hashes when it does not notice that a value is missing.
_HASHED = ("", r"\N", "NULL", "null", "None", "nan", "NaN", "<NA>", "N/A", "undefined")
HASHES_OF_NOTHING = tuple(
    hashlib.new(name, text.encode(), usedforsecurity=False).hexdigest()
    for name in ("md5", "sha1", "sha256", "sha512")
    for text in _HASHED
)
