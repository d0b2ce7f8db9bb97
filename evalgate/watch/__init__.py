"""`watch`: when nothing that the agent depends on has changed, the baseline's replies stand in for new ones."""
