"""The C functions of the libsodium inside PyNaCl, which itself offers them only one call at a time."""

from functools import cache


@cache
def address_of(name: str) -> int:
    """Where a function is, for a kernel or `call_each`."""
    from nacl import bindings
    from nacl._sodium import ffi, lib

    bindings.sodium_init()  # Picks the implementations for this CPU.
    return int(ffi.cast("uintptr_t", ffi.addressof(lib, name)))
