"""Sitting down to record: starting, resuming or forking a run, and watching it go."""
