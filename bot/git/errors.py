"""The errors raised by git commands and by an agent's file operations."""

from bot.core.errors import RunError


class GitError(RunError):
    """A git command failed."""


class TreeError(Exception):
    """An agent's file operation was refused. The message is written for the model."""
