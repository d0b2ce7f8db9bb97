"""Whether an edit to a suite is provably as strict as what it replaces."""
