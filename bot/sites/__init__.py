"""Finds the places that a migration must change. To add a source of sites, start at `sources.py`."""
