"""From the record to a verdict. Everything here is a pure function."""
