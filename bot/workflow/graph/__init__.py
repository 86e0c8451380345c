"""Workflows that are written as a graph in YAML."""
