"""Schedules trials: calls the agent, scores its replies and records what happened."""
