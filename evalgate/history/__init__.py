"""Past runs: an index of them, the questions it answers, and the dashboard."""
