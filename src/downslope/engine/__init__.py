"""Losses, optimisers, schedules, batches, the loop and its record: concrete settings only."""
