"""The classic control tasks, one a file."""
