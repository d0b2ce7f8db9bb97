"""Writes files for the user to keep: a first suite, and new cases."""
