"""Formats text for terminals, titles and messages."""
