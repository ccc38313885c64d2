"""What every simulator and learner shares: the protocol, the episode loop and random numbers."""
