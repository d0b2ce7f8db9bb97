"""`evalgate audit`: spoils a run's passing replies, to see which faults the suite would let through."""
