"""Measurements of any objective: curvature, rates, diagnosis and landscapes."""
