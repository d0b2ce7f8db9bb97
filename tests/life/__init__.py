"""A seeded simulation of a repository's life, which drives the real pipeline. Start reading at `past.py`."""
