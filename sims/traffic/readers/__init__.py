"""Readers of scenario files: our TOML, CityFlow's and SUMO's."""
