"""A migration, from its request to its batches of verified changes."""
