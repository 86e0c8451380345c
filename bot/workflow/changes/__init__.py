"""The agents that write and review changes."""
