"""Checks, statistics, progress and threads, which know nothing of learning."""
