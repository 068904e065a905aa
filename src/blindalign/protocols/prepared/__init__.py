"""Prepared sets: a large holder does its work once and reuses it in many runs."""
