"""Markdown for GitHub."""
