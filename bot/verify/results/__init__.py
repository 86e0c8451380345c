"""Reads test-by-test results from test runners."""
