"""The rounds after the first: find what is wrong with the changes as a whole, and have it repaired."""
