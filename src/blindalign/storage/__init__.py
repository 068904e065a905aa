"""All access to files, on this machine or in an object store. Light to import.

A `Location` names a place. `find_file` gives one version of a file to read, and `create_file` an output that appears
whole when it is published. `PendingFile`, `PendingFolder` and `write_private` are for what is always local.
"""

from blindalign.storage.access import create_file, find_file, names_parts, overlap
from blindalign.storage.inputs import InputFile
from blindalign.storage.local_inputs import reading
from blindalign.storage.local_outputs import PendingFile, PendingFolder, write_private
from blindalign.storage.location import Location, Place, location_of
from blindalign.storage.outputs import OutputFile, Pending, publish_together, writing
from blindalign.storage.records import Record

__all__ = [
    "InputFile",
    "Location",
    "OutputFile",
    "Pending",
    "PendingFile",
    "PendingFolder",
    "Place",
    "Record",
    "create_file",
    "find_file",
    "location_of",
    "names_parts",
    "overlap",
    "publish_together",
    "reading",
    "write_private",
    "writing",
]
