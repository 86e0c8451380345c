"""Finds, validates and saves named workflows."""
