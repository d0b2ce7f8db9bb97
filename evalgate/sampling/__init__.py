"""Which trials a run makes, and how they add up to each case's result."""
