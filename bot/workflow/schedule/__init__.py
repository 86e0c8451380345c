"""Runs a workflow's `agent()` calls, or replays them from the journal."""
