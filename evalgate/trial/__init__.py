"""One trial of one case: its user, its services, its scoring and its ledger."""
