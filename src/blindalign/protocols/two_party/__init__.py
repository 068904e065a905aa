"""How the host and one guest find their common keys."""
