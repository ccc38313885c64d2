"""The fuzzy actor-critic's settings, and its rules as arrays and as sentences."""
