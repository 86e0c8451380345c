"""Schedules a workflow's `agent()` calls, and replays them on a resume."""
