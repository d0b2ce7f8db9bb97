"""A shop's support agent."""
