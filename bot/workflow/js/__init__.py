"""The JavaScript runtime for workflows."""
