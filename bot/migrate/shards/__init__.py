"""Splits a migration over several machines and merges their results."""
