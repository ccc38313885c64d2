"""Scoring inside SUMO, and writing its signal programmes."""
