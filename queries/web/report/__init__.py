"""The pages on which a run is read, and the one HTML file that holds them and needs no network.

`overview`, `problems`, `listing`, `strategies` and `sweeps` each make one kind of part. `file`
packs the parts into a report. The viewer serves the same parts as they are asked for.
"""
