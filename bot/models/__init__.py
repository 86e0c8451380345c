"""Calls language models: providers, wire formats, retries and prices."""
