"""Plots and animations. Only this package and its users load Matplotlib."""

from fastcritic.pictures.traffic import density_map, queues  # noqa: F401  (they register pictures)
