"""Queries and Delta tables as a Source. A driver's own words may hold the password or a cell, so few are shown."""
