"""Pictures of road networks."""
