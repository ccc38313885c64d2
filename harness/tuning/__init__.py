"""Searching for the settings with which a learner does best on a task."""
