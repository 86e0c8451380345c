"""Recognizes the files that define a package or list its dependencies."""

import re

from bot.syntax.file_kinds import is_lock_file

_PACKAGE = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|package\.json|go\.mod|Cargo\.toml|pom\.xml|build\.gradle(\.kts)?"
    r"|composer\.json|mix\.exs|pubspec\.yaml|Package\.swift|build\.sbt|.*\.(csproj|fsproj|gemspec)"
)
_DEPENDENCIES = re.compile(
    r"(.*/)?(.*\.lockb|pylock[^/]*\.toml|pnpm-workspace\.yaml"
    r"|go\.work|Gemfile|Pipfile|environment\.ya?ml|libs\.versions\.toml|Directory\.Packages\.props"
    r"|[^/]*(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in))"
)
_NEEDS_INSTALL = re.compile(
    r"(.*/)?(package\.json|pnpm-workspace\.yaml|pyproject\.toml|Pipfile"
    r"|[^/]*(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in))"
)


def needs_installing(path: str) -> bool:
    """Say whether a manifest's packages need an install step. Go, Cargo and Maven fetch as they build."""
    return bool(_NEEDS_INSTALL.fullmatch(path))


def defines_package(path: str) -> bool:
    """Say whether a file, such as `package.json`, makes its folder the root of a package."""
    return bool(_PACKAGE.fullmatch(path.rpartition("/")[2]))


def is_manifest(path: str) -> bool:
    """Say whether a file defines a package, lists dependencies or locks them."""
    return defines_package(path) or is_lock_file(path) or bool(_DEPENDENCIES.fullmatch(path))
