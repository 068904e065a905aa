"""What --key and its companions say, checked before any table is read. Light to import."""

from dataclasses import dataclass

from blindalign.errors import InputError
from blindalign.options import KeyOptions

KINDS = ("exact", "nocase", "int", "phone", "date")


@dataclass(frozen=True)
class KeyPart:
    """One column of a key. An empty name means the only column of a list or array."""

    name: str
    kind: str | None = None


def parse_part(text: str) -> KeyPart:
    """Split COLUMN[:KIND]. Only a kind is split off, so `dc:id` is a name; `born:date:` is the column `born:date`."""
    name, colon, kind = text.rpartition(":")
    if colon and kind.strip().lower() in KINDS:
        return KeyPart(name, kind.strip().lower())
    if colon and not kind and parse_part(name).kind:
        return KeyPart(name)
    return KeyPart(text)


def key_parts(keys: KeyOptions) -> list[KeyPart]:
    """The key's columns, once the options have been found to make sense together."""
    parts = [parse_part(text) for text in keys.key or ("",)]
    kinds = {part.kind for part in parts}
    if keys.duplicates not in (None, "refuse", "first", "last", "keep"):
        raise InputError("--duplicates must be refuse, first, last or keep.")
    if keys.hash not in (None, "md5", "sha256"):
        raise InputError("--hash must be md5 or sha256.")
    if len(parts) > 1 and not all(part.name.strip() for part in parts):
        raise InputError("Each --key of several needs a column's name, as in --key name --key born:date.")
    if keys.hash and len(parts) > 1:
        raise InputError("--hash takes a key of one column. Give one --key, or join the columns as your partner did.")
    # An option that did nothing would lose matches in silence.
    for option, value, kind in (("--region", keys.region, "phone"), ("--date-format", keys.date_format, "date")):
        if value is not None and kind not in kinds:
            raise InputError(f"{option} applies only to a key of the kind {kind}. Write --key COLUMN:{kind}.")
    return parts


def key_names(keys: KeyOptions) -> list[str]:
    """The names of the columns to look for in a header."""
    return [part.name for part in key_parts(keys) if part.name]


def key_kinds(keys: KeyOptions) -> list[str | None]:
    """Each column's kind as the other parties must state it. A hashed key has none."""
    return [None if keys.hash else part.kind for part in key_parts(keys)]


def key_terms(keys: KeyOptions) -> dict[str, str]:
    kinds = key_kinds(keys)
    return {"--key columns": str(len(kinds)), "--key kinds": ", ".join(kind or "none" for kind in kinds)}
