"""Runs that come from a user's own PyTorch loop."""
