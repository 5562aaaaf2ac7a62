"""The pages on which a run is read, and the one HTML file that holds them and needs no network.

`overview`, `problems`, `listing` and `strategies` each make one kind of part from the views.
`file` packs the parts into a report. The viewer serves the same parts as they are asked for.
"""

from queries.web.report.file import write_report

__all__ = ["write_report"]
