"""Finds the places that a migration must change."""
