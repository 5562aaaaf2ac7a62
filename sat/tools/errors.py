"""The one exception that users' tools need. It imports nothing, so `sat.tools` loads quickly."""


class ToolError(Exception):
    """Raise this in a tool to send the model an error that it may recover from."""
