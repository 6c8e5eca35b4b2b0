"""Typed formulas: from text to a graph of operations, its derivatives, and fast functions."""
