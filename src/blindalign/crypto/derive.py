"""Labelled keys and hashes."""

import hmac


def derive(secret: bytes, label: str, *parts: bytes | int | str, size: int = 32) -> bytes:
    """HMAC-SHA-256 under `secret`, or under a public value, of a versioned label and unambiguously joined parts."""
    if size > 32:
        raise ValueError("at most 32 bytes can be derived")
    message = b""
    for part in (f"blindalign 1 {label}", *parts):
        data = part if isinstance(part, bytes) else str(part).encode()
        message += len(data).to_bytes(8, "big") + data
    return hmac.digest(secret, message, "sha256")[:size]
