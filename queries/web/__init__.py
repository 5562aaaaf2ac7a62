"""The pages: the report, the viewer and their figures."""
