"""The agent's calls to models: seeing them, recording them, replaying them, and telling how they changed."""
