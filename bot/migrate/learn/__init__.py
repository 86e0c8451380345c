"""The pilot, and the rules that are learned from it."""
