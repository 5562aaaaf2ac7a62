"""Explanations in words, each claim citing the events behind it."""
