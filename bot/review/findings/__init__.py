"""Checks findings against the code and tracks them between runs."""
