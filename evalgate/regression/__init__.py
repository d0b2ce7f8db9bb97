"""Whether a run is worse than its baseline by more than chance explains."""
