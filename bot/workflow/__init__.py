"""Runs workflows: JavaScript that calls agents."""
