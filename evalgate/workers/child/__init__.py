"""The inside of a worker. It runs under the user's Python, 3.9 or later, so it needs only the standard library."""
