"""Blind RSA and X25519 over whole arrays."""
