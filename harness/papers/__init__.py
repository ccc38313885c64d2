"""The two papers' experiments, redone."""
