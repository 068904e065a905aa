"""Invites, TLS, the roster, the terms and the Channel. Knows no protocol."""
