"""Advice to glibc's allocator, which holds NumPy's arrays. Elsewhere these do nothing."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def reuse_freed_memory() -> None:
    """Keep freed arrays for any thread's next ones, since fresh pages are slow. This affects the whole process."""
    if _GLIBC:
        for setting, value in ((_M_ARENA_MAX, 1), (_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20)):
            _GLIBC.mallopt(setting, value)


def return_freed_memory() -> None:
    """A shuffle frees many small pieces, whose gaps no larger array fits."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
