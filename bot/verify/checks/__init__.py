"""Runs the user's checks and formatter, and judges their results."""
