"""Landscapes: the loss on a line or a plane, with a run's path on it."""
