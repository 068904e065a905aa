"""AES over arrays."""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes


def encrypt(key: bytes, blocks: np.ndarray) -> np.ndarray:
    """Each 16 bytes of `blocks` encrypted by itself, in the same shape and type."""
    return _apply(key, modes.ECB(), blocks)


def stream(key: bytes, words: int, nonce: int = 0) -> np.ndarray:
    """Key stream as 64-bit words. The nonce fills the counter's high half, so that two streams never overlap."""
    return _apply(key, modes.CTR(nonce.to_bytes(8, "big") + bytes(8)), np.zeros(words, np.uint64))


def counter_blocks(words: int, nonce: int) -> np.ndarray:
    """The blocks that `stream` encrypts, for a kernel that takes one stream under each of many keys."""
    blocks = np.empty((words // 2, 2), ">u8")
    blocks[:, 0], blocks[:, 1] = nonce, np.arange(words // 2)
    return blocks.view(np.uint64).reshape(-1)


def _apply(key: bytes, mode: modes.ECB | modes.CTR, data: np.ndarray) -> np.ndarray:
    out = np.empty(data.nbytes + 16, np.uint8)
    flat = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
    if Cipher(algorithms.AES(key), mode).encryptor().update_into(flat.data, out.data) != data.nbytes:
        raise ValueError("not a whole number of blocks")
    return out[: data.nbytes].view(data.dtype).reshape(data.shape)
