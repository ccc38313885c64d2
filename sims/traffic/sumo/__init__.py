"""Running SUMO itself, in processes of its own, and reading its accounts."""
