"""Invites, TLS, channels, the roster and the terms. Knows no protocol."""
