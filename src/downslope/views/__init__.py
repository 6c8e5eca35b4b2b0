"""Figures, the HTML report and terminal output."""
