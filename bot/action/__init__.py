"""The GitHub Action: what to do for an event, and what to keep for the next."""
