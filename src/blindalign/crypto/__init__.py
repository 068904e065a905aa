"""Pure functions over arrays. No I/O."""
