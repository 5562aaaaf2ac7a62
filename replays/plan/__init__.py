"""What an experiment would take, worked out without calling anything."""
