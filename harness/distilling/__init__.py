"""Turning any trained policy into a few linear fuzzy rules."""
