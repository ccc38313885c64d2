"""Road networks: cells, junctions, signals, detectors and classical controllers."""
