"""A road network as a checked `Scenario`, and the arrays that the kernels step."""
