"""The clean-room judge: what it may see, how it is asked, and which replies count as a verdict."""
