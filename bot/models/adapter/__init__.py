"""Sends a conversation through pydantic-ai's direct API, and turns what comes back into our own types."""
