"""Languages, parsing and patterns. To add a language, start at `languages.py`."""
