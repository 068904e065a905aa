"""Training and scoring between two parties that hold different columns about the same people."""
