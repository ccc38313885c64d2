"""Road networks as simulators: `readers` make a scenario of files, and `roads` makes its arrays."""
