"""The training loop and hooks."""
