"""Checks approved changes together and groups them into batches."""
