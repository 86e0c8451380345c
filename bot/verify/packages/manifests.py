"""The files that say what a package is and what it depends on."""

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
_INSTALLED_APART = re.compile(
    r"(.*/)?(package\.json|pnpm-workspace\.yaml|pyproject\.toml|Pipfile"
    r"|[^/]*(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in))"
)


def needs_installing(path: str) -> bool:
    """Says whether a manifest's packages take a step to install. Go, Cargo and Maven fetch as they build."""
    return bool(_INSTALLED_APART.fullmatch(path))


def defines_package(path: str) -> bool:
    return bool(_PACKAGE.fullmatch(path.rpartition("/")[2]))


def is_manifest(path: str) -> bool:
    return defines_package(path) or is_lock_file(path) or bool(_DEPENDENCIES.fullmatch(path))
