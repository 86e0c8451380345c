"""Recognizes the files that define a package or list its dependencies."""

import re

from bot.syntax.file_kinds import is_lock_file

_PACKAGE = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|package\.json|go\.mod|Cargo\.toml|pom\.xml|build\.gradle(\.kts)?"
    r"|composer\.json|mix\.exs|pubspec\.yaml|Package\.swift|build\.sbt|.*\.(csproj|fsproj|gemspec)"
)
_REQUIREMENTS = r"[^/]*(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in)"
_DEPENDENCIES = re.compile(
    r"(.*/)?(.*\.lockb|pylock[^/]*\.toml|pnpm-workspace\.yaml"
    r"|go\.work|Gemfile|Pipfile|environment\.ya?ml|libs\.versions\.toml|Directory\.Packages\.props"
    rf"|{_REQUIREMENTS})"
)
_FETCHED_BY_BUILD = re.compile(
    r"(.*/)?(pom\.xml|build\.gradle(\.kts)?|libs\.versions\.toml|build\.sbt|Package\.swift"
    r"|[^/]*\.[cf]sproj|Directory\.Packages\.props)"
)
_SETTINGS = re.compile(
    r"(.*/)?(\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.[cm]js|bunfig\.toml|uv\.toml|poetry\.toml|pip\.conf"
    r"|\.cargo/config(\.toml)?|\.yarn/(releases|plugins)/.*)"
)


def is_requirements_file(path: str) -> bool:
    """Say whether a file lists Python requirements, one a line."""
    return bool(re.fullmatch(f"(.*/)?{_REQUIREMENTS}", path))


def is_package_settings(path: str) -> bool:
    """Say whether a file, such as `.npmrc`, configures a package manager."""
    return bool(_SETTINGS.fullmatch(path))


def defines_package(path: str) -> bool:
    """Say whether a file, such as `package.json`, makes its folder the root of a package."""
    return bool(_PACKAGE.fullmatch(path.rpartition("/")[2]))


def is_manifest(path: str) -> bool:
    """Say whether a file defines a package, lists or locks dependencies, or says how to install them."""
    lists = is_lock_file(path) or bool(_DEPENDENCIES.fullmatch(path))
    return lists or defines_package(path) or is_package_settings(path)


def needs_install(path: str) -> bool:
    """Say whether a file is a manifest whose packages are not fetched by the build itself, as Maven's are."""
    return is_manifest(path) and not _FETCHED_BY_BUILD.fullmatch(path)
