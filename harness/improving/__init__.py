"""From a city's files to a better controller, the proof of that, and a report."""
