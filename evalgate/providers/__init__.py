"""Calls to language models: one small driver for each API, behind one retry loop."""
