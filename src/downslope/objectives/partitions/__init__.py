"""Objectives whose rows lie in parts: on disk, or on the workers of a cluster."""
