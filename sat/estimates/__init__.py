"""How many calls an experiment is expected to make, without making any."""
