"""Which trials run, where their replies come from, and how they are run and stored."""
