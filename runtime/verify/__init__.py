"""Compare registered pairs, and decide."""
