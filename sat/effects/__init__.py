"""The kinds of work whose outcomes are recorded."""
