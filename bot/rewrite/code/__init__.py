"""Rules whose pattern is code, as opposed to a regular expression."""
