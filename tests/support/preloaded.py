"""Imported by the server that forks the trials' parties, so that each of them starts with its imports done."""

import pkgutil
from contextlib import suppress
from importlib import import_module

import support.tripwire  # noqa: F401

import blindalign

_UNUSED = ("__main__", ".ray", ".databases", ".excel", ".compiler")

for module in pkgutil.walk_packages(blindalign.__path__, "blindalign.", onerror=lambda _: None):
    if not any(part in module.name for part in _UNUSED):
        # It may need an extra that is not installed.
        with suppress(ImportError):
            import_module(module.name)
for library in ("cryptography.x509", "filelock", "nacl.bindings", "polars"):
    import_module(library)
