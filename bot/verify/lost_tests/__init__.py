"""Decides whether the tests that an exception deletes, skips or weakens may go."""
