"""Models as files: JSON that begins with its format and version, so that an older program refuses a newer file."""

import os
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, TypeVar

import msgspec

from blindalign.errors import InputError, spell
from blindalign.options.declaring import Checked
from blindalign.storage import Location, OutputFile, create_file, find_file, location_of, overlap

if TYPE_CHECKING:
    from blindalign.party.participant import Worker

FORMAT = "blindalign model"
#: One party's part of a model that was trained across different columns.
HALF_FORMAT = "blindalign model half"
_LONGEST_FILE = 64 << 20
#: For a file of one format where the other is wanted.
_MISTAKEN = {
    HALF_FORMAT: (
        "It is one party's half of a model that was trained across different columns.",
        "Score rows together with the other party, with `blindalign score`.",
    ),
    FORMAT: ("It is a whole model, not one party's half.", "Apply it here, with `blindalign train predict`."),
}

Stored = TypeVar("Stored", bound=msgspec.Struct)


class _Heading(msgspec.Struct):
    format: str
    version: int


def load(
    path: str | os.PathLike[str],
    stored: type[Stored],
    format: str,
    versions: Collection[int],
    worker: "Worker | None" = None,
) -> Stored:
    """Read a file of this format as the struct `stored`, which raises ValueError or InputError if it is unsound.

    The file is named in the report of `worker`.
    """
    cure = "Use a file that `blindalign train` wrote."
    try:
        if not (file := find_file(path)):
            raise InputError("No such file.")
        data = bytes(file.read(0, min(file.size, _LONGEST_FILE))).removeprefix(b"\xef\xbb\xbf")
        if worker and worker.hashed:
            worker.record_input(file.record())
        heading = msgspec.json.decode(data, type=_Heading)
        if heading.format != format:
            cause, cure = _MISTAKEN.get(heading.format, (f"It is not a {format}.", cure))
        elif heading.version not in versions:
            cause = f"Its version, {heading.version}, is not one that this program reads."
            cure = "If a newer blindalign wrote it, upgrade."
        else:
            return msgspec.json.decode(data, type=stored)
    except msgspec.ValidationError as error:
        cause = f"{error}."
    except InputError as error:
        cause = error.cause
    except (ValueError, RecursionError, msgspec.DecodeError):
        cause = "It is not JSON with finite numbers."
    raise InputError(f"Cannot use the model {Location.of(path)}: {cause}", cure)


def create(options: Checked, inputs: Iterable[object]) -> OutputFile:
    """The pending file that the option `out` names. It may not replace one of the `inputs` that are files."""
    out = Location.of(options["out"])
    if out.suffix.lower() != ".json":
        raise InputError(f"{spell('out', str(out))} must end in .json, since a model is JSON.")
    refuse_inputs(out, inputs)
    return create_file(out, options.get("force", False), hashed=bool(options.get("report")))


def refuse_inputs(out: Location, inputs: Iterable[object]) -> None:
    if any(overlap(out, place) for place in map(location_of, inputs) if place):
        raise InputError(f"{spell('out', str(out))} is an input of this run, or holds one.", "Choose another name.")


def to_json(stored: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(stored), indent=2) + b"\n"
