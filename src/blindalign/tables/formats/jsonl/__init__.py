"""JSON Lines: one object on each line."""
