"""Applies rewrite rules to source files."""
