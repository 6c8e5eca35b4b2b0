"""Runs and comparisons, automatic settings, fitted models and their files."""
