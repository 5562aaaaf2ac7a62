"""Putting questions to an experiment's team, on the record and under one cap.

A file of questions is a run like any other. Single questions, from `solve` or the server, are
added as they come to a run that grows: one for each experiment, method and settings.
"""
