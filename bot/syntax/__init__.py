"""Languages, parsing and patterns."""
