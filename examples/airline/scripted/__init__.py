"""Scripts that stand in for the two models, so that the example needs no key."""
