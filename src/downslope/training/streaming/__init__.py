"""Fitting a table that is larger than memory. `docs/large-data.md` has the method."""
