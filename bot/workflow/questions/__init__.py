"""Calls that wait for a person, and their answers."""
