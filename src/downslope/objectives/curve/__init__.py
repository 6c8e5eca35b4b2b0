"""`Curve`: a typed model, fitted to columns of data."""
