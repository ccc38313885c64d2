"""The adaptive fuzzy actor-critic: a base of Gaussian rules that grows, moves and merges."""
