"""The kinds that a key column can be given, as in `mobile:phone`."""
