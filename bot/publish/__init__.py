"""Creates and updates wf-bot's branches, pull requests, reviews and issues."""
