"""Makes a migration's edits: by a fixer, by rules, or by authors."""
