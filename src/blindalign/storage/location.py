"""Where a file or a folder is: on this machine, or in a bucket. Only a name, so it is light to import and to make."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath

from blindalign.errors import InputError

STANDARD_INPUT = "-"

# pathlib turns s3://bucket into s3:/bucket, so one slash is enough.
_OBJECT_URL = re.compile(r"(s3a?|gs|az|abfss?)://?([^/]*)/?(.*)", re.IGNORECASE | re.DOTALL)
_BUCKET = re.compile(r"[\w.-]+")
_AZURE_BUCKET = re.compile(r"[\w-]+@[\w.-]+\.(windows\.net|microsoft\.com)")
_MISTYPED_URL = re.compile(r"^[^/]*:.*@|password=|pwd=", re.IGNORECASE)
_ANY_URL = re.compile(r"[a-zA-Z][\w+.:-]+://")


@dataclass(frozen=True)
class Location:
    """Make one with `Location.of`. It prints without any credential."""

    #: A local path, or the key within the bucket.
    path: PurePath
    #: Such as `s3://sales`, and empty for a local path.
    bucket: str = ""

    @classmethod
    def of(cls, given: "Place") -> "Location":
        """From what a user wrote: a path, or a URL that starts with s3://, gs:// or az://."""
        if isinstance(given, Location):
            return given
        text = os.fsdecode(given)
        if found := _OBJECT_URL.fullmatch(text):
            return _in_bucket(found[1].lower(), found[2], found[3])
        if _ANY_URL.match(text):
            raise InputError("A file's URL must start with s3://, gs:// or az://.", "Give a path or such a URL.")
        return cls(Path(os.path.expanduser(text)))

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def stem(self) -> str:
        return self.path.stem

    @property
    def suffix(self) -> str:
        return self.path.suffix

    @property
    def parent(self) -> "Location":
        return Location(self.path.parent, self.bucket)

    @property
    def key(self) -> str:
        """The path as an object store spells it, which is empty for the bucket itself."""
        return "/".join(self.path.parts)

    def __truediv__(self, name: str) -> "Location":
        return Location(self.path / name, self.bucket)

    def __str__(self) -> str:
        if self.bucket:
            return f"{self.bucket}/{self.key}"
        secret = _MISTYPED_URL.search(str(self.path)) and not os.path.lexists(self.path)
        return "(a name that may hold a password)" if secret else printable(str(self.path))

    def __fspath__(self) -> str:
        if self.bucket:
            raise TypeError(f"{self} is not a local path")
        return str(self.path)


#: What the functions of this package take as a location.
Place = str | os.PathLike[str] | Location


def location_of(table: object) -> Location | None:
    """Where a table lies, if it is a file, a folder or a pattern. None for anything else, even a wrong URL."""
    with suppress(InputError):
        if isinstance(table, str | os.PathLike) and table != STANDARD_INPUT:
            return Location.of(table)
    return None


def printable(name: str) -> str:
    """A file's name with any byte that is not UTF-8 escaped, since it could be neither printed nor put in a report."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def is_pattern(name: str) -> bool:
    return any(sign in name for sign in "*?[")


def is_url(text: str) -> bool:
    return bool(_ANY_URL.match(text) or _OBJECT_URL.match(text))


def is_database_url(text: str) -> bool:
    """Whether the text is a URL, and not that of an object."""
    return bool(_ANY_URL.match(text)) and not _OBJECT_URL.match(text)


def _in_bucket(scheme: str, bucket: str, key: str) -> Location:
    named = _BUCKET.fullmatch(bucket) or (scheme.startswith("abfs") and _AZURE_BUCKET.fullmatch(bucket))
    # A secret with a slash in it ends the bucket early, but leaves its colon there.
    if not named or re.search(r"\?[\w-]+=", key):
        raise InputError(
            f"Write an object's URL as {scheme}://BUCKET/PATH, with no key, signature or parameter in it.",
            "Give credentials in the environment, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
        )
    path = PurePosixPath(key.lstrip("/"))
    if ".." in path.parts or re.search("[\0-\x1f\x7f\ud800-\udfff]", key):
        raise InputError("An object's path must be UTF-8, without .. or a control character.", "Check the URL.")
    return Location(path, f"{'s3' if scheme == 's3a' else scheme}://{bucket}")
