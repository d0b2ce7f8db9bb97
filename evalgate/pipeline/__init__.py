"""Joins the stages into whole commands, for the CLI and the action alike."""
