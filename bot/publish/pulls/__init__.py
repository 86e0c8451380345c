"""A migration's branches and pull requests."""
