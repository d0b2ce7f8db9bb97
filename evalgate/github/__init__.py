"""All that knows GitHub: its events, its REST API and its artifact service."""
