"""A merge gate for AI agents."""

__version__ = "1.0.0"
