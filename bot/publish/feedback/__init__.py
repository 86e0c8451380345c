"""Reads what reviewers and CI say about a pull request, pushes the fix, and answers."""
