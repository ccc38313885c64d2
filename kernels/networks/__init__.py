"""Perceptrons, and the learners that are made of them."""
