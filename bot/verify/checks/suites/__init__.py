"""Checks that run on the whole tree: their baselines, their targets and the proof that they test a change."""
