"""Fitting a chunk of rows at a time, for `partial_fit`."""
