"""Recognizes secrets and keeps them out of commands and text."""
