"""The sandbox implementations."""
