"""Other people's simulators and learners: `module:Class` and Gymnasium's environments."""
