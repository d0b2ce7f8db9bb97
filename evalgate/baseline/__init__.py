"""Comparing with the base branch: which case is which, what regressed, and what was weakened."""
