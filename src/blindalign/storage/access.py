"""Reads and writes at any location. The one place that tells local files from objects in a bucket."""

import os
from collections.abc import Sequence
from pathlib import Path

from blindalign.storage import local_inputs
from blindalign.storage.inputs import Entry, InputFile
from blindalign.storage.local_inputs import LocalFile, reading
from blindalign.storage.local_outputs import PendingFile, PendingFolder
from blindalign.storage.location import Location, Place
from blindalign.storage.outputs import OutputFile, OutputFolder


def find_file(place: Place) -> InputFile | None:
    """The file as it is now, or None if there is no ordinary file of that name."""
    location = Location.of(place)
    if location.bucket:
        from blindalign.storage.buckets import inputs

        return inputs.find_file(location)
    with reading(location):
        return LocalFile(location) if Path(location).is_file() else None


def has_folder(location: Location) -> bool:
    return have_folders([location])[0]


def have_folders(locations: Sequence[Location]) -> list[bool]:
    """Whether each is a folder. Here and in `entries`, all lie in the same store, which is asked for many at once."""
    if locations[0].bucket:
        from blindalign.storage.buckets import inputs

        return inputs.have_folders(locations)
    return list(map(os.path.isdir, locations))


def entries(folders: Sequence[Location]) -> list[list[Entry]]:
    """What each folder holds."""
    if folders[0].bucket:
        from blindalign.storage.buckets import inputs

        return inputs.entries(folders)
    return list(map(local_inputs.entries, folders))


def create_file(place: Place, force: bool = False, *, hashed: bool = False, shown: object = None) -> OutputFile:
    """A pending file. It is refused now if it cannot be written, or exists and there is no `force`."""
    location = Location.of(place)
    if location.bucket:
        from blindalign.storage.buckets.outputs import PendingObject

        return PendingObject(location, force, shown or location, hashed)
    return PendingFile(Path(location), force, shown or location, hashed)


def create_folder(location: Location, force: bool, only: str) -> OutputFolder:
    """A pending folder. Even with `force`, it replaces only files whose names match the pattern `only`."""
    if location.bucket:
        from blindalign.storage.buckets.outputs import PendingPrefix

        return PendingPrefix(location, force, only)
    return PendingFolder(Path(location), force, only)


def names_parts(place: Place) -> bool:
    """Whether an output has the form FOLDER/*.csv, which stands for a folder of parts."""
    return Location.of(place).name.startswith("*.")


def overlap(output: Place, other: Place) -> bool:
    """Whether writing `output` would touch `other`, under any name."""
    ours, theirs = (place.parent if names_parts(place) else place for place in map(Location.of, (output, other)))
    if ours.bucket != theirs.bucket:
        return False
    if not ours.bucket:
        if os.path.exists(ours) and os.path.exists(theirs) and os.path.samefile(ours, theirs):
            return True
        ours, theirs = (Location(Path(os.path.realpath(place))) for place in (ours, theirs))
    return theirs.path.is_relative_to(ours.path) or ours.path.is_relative_to(theirs.path)
