"""Writing runs in the formats of other tools."""
