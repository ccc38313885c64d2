"""What only road networks need: tuning classical controllers, and scoring inside SUMO."""
