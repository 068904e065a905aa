"""Private sample alignment and joint training."""
