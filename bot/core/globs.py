"""Matches paths against a user's globs, which are written as in .gitignore."""

from collections.abc import Callable, Sequence

from pathspec import GitIgnoreSpec

from bot.core.errors import Refused


def path_filter(paths: Sequence[str], exclude: Sequence[str] = ()) -> Callable[[str], bool]:
    """Return a test for paths that match `paths` and not `exclude`. Empty `paths` match everything."""
    wanted, excluded = _compile_globs(paths), _compile_globs(exclude)
    return lambda path: (not wanted or wanted.match_file(path)) and not excluded.match_file(path)


def _compile_globs(globs: Sequence[str]) -> GitIgnoreSpec:
    anchored = ("*" if glob in (".", "./") else glob[1:] if glob.startswith("./") else glob for glob in globs)
    try:
        return GitIgnoreSpec.from_lines(anchored)
    except ValueError as error:
        raise Refused(f"not a valid glob: {error}") from error
