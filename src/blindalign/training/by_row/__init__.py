"""Training by row: the parties have the same columns about different people."""
