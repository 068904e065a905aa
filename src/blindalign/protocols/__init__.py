"""Who sends what. Sees digests and channels, never a cell."""
