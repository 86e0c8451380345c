"""Reads and writes what a repository stores: objects, commits, diffs and the log."""
