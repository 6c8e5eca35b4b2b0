"""Runs whose settings are chosen."""
