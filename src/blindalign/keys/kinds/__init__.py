"""How each kind of key column is read.

To add a kind, add a module here with `read(texts, options, survey) -> Texts`, and its row to `options.kinds.KINDS`.
`read` gets the texts that the default rule leaves, and returns them as they are compared, blank where it cannot read
one. A kind that has an option also has `check(options)`, which refuses a bad value before the table is read.
"""

from importlib import import_module
from types import ModuleType

from blindalign.options.kinds import Kind


def reader_of(kind: Kind) -> ModuleType:
    """The kind's module, which is imported only when a key has that kind."""
    return import_module(f"{__name__}.{kind.module}")
