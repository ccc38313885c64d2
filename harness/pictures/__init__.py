"""Plots and animations. Only this package and its users load Matplotlib."""
