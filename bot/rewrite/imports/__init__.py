"""Reads, adds and removes imports."""
