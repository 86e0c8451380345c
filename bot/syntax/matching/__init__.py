"""Finds code by pattern, and tells which matches are alike."""
