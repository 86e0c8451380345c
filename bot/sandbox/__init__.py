"""Runs commands so that they cannot change or read what they should not."""
