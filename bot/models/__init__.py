"""Calls language models: providers, retries, prompt caching and prices."""
