"""Finds the compilers, interpreters and package caches that commands need from the user's home folder."""

import os
import pwd
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from bot.core.secrets.redaction import strip_secret_settings

_INSTALLED = """
    .asdf .bun .cargo/bin .deno .gem/ruby .goenv .jenv .nodenv .nvm .pyenv .rbenv .rustup .sdkman .volta
    .virtualenvs .local/bin .local/lib .local/pipx .local/share/fnm .local/share/gem .local/share/hatch
    .local/share/mise .local/share/pdm .local/share/pipx .local/share/pnpm .local/share/pypoetry
    .local/share/uv/python .local/share/uv/tools .local/share/virtualenvs
    .cache/pypoetry/virtualenvs .cache/ms-playwright .cache/Cypress .cache/puppeteer
"""
_CACHES = """
    .cache/composer .cache/deno .cache/go-build .cache/node .cache/node-gyp .cache/pip .cache/pnpm
    .cache/pre-commit .cache/uv .cache/yarn .gradle/caches .gradle/jdks .gradle/wrapper .m2/wrapper
    .npm/_cacache .npm/_npx .nuget/packages .yarn/berry/cache
"""
_STORES = {
    "go/pkg/mod": "go.mod",
    ".cargo/registry": "Cargo.toml",
    ".cargo/git": "Cargo.toml",
    ".m2/repository": "pom.xml",
}
"""Caches that a project builds from directly, each with the manifest of the projects that do."""

_SETTINGS = """
    .cargo/config.toml .config/go/env .config/mise/config.toml .config/pip/pip.conf .config/uv/uv.toml
    .gradle/gradle.properties .m2/settings.xml .npmrc .pip/pip.conf .python-version .tool-versions
    .yarnrc .yarnrc.yml
"""
_INSTALLED_NAMES = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|GOROOT|(PYENV|RBENV|DOTNET)_ROOT|(NVM|SDKMAN|ASDF_DATA|MISE_DATA)_DIR"
    r"|(JAVA|RUSTUP|VOLTA|PNPM|GEM|ANDROID|PIPX)_HOME|UV_(PYTHON_INSTALL_DIR|TOOL_DIR|PROJECT_ENVIRONMENT)"
)
_SEARCHED_NAMES = re.compile(
    r"(PYTHON|NODE_|LD_LIBRARY_|PKG_CONFIG_|CLASS)PATH|PIP_(FIND_LINKS|CERT|CONSTRAINT)"
    r"|.*(CA_BUNDLE|CA_CERTS|CAINFO)|SSL_CERT_(FILE|DIR)"
)
_CACHE_NAMES = re.compile(r"GO(MOD)?CACHE|(UV|PIP)_CACHE_DIR|(?i:npm_config_cache)|CARGO_TARGET_DIR")
_PRIVATE_NAMES = re.compile(r"XDG_\w+_(HOME|DIR)|(CARGO|GRADLE_USER)_HOME|GNUPGHOME|RUNNER_TEMP|GOPATH")
_OVERRIDES = {
    ".cargo": "CARGO_HOME",
    "go": "GOPATH",
    ".gradle": "GRADLE_USER_HOME",
    ".cache": "XDG_CACHE_HOME",
}
_OVERRIDES |= {".config": "XDG_CONFIG_HOME", ".local/share": "XDG_DATA_HOME"}


class Toolchains:
    """The locations of the installed development tools, their caches and their settings."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        # HOME may have been pointed away from the account's own folder, which still holds its keys.
        account = os.path.expanduser(f"~{_account_name()}")  # noqa: PTH111
        self.homes = [home for home in _existing_paths([str(Path.home()), account]) if home != Path("/")]
        self.private = [*self.homes, *self._paths_from_variables(_PRIVATE_NAMES)]
        """Folders that may hold credentials."""
        programs = _existing_paths([env.get("PATH", "")])
        self.installed = [
            *self._paths_in_home(_INSTALLED.split()),
            *self._paths_from_variables(_INSTALLED_NAMES),
            *(folder for entry in programs for folder in self.find_installations(entry)),
            *_existing_paths([sys.prefix, sys.base_prefix]),
        ]
        self.searched = self._paths_from_variables(_SEARCHED_NAMES)
        self.caches = [*self._paths_in_home(_CACHES.split()), *self._paths_from_variables(_CACHE_NAMES)]
        self.stores = {
            path: manifest for name, manifest in _STORES.items() for path in self._paths_in_home([name])
        }

    def find_installations(self, programs: Path) -> Iterator[Path]:
        """Yield the installations that a `bin` folder needs: its own, and that of its Python."""
        python = programs / "python3"
        folders = [programs]
        if python.is_symlink():
            targets = (Path(os.path.normpath(programs / python.readlink())), (programs / "python").resolve())
            folders += [
                target.parent for target in (*targets, python.resolve()) if target.parent.name == "bin"
            ]
        for folder in dict.fromkeys(folders):
            prefix = folder.parent
            shared = any(prefix in (home, home / ".local") or prefix in home.parents for home in self.homes)
            has_files = any((prefix / name).is_dir() for name in ("lib", "conda-meta"))
            installation = has_files and not (prefix / ".git").exists()
            yield prefix if folder.name == "bin" and installation and not shared else folder

    def read_settings(self) -> Iterator[tuple[Path, str]]:
        """Yield the path and text of each package manager's settings file, without credentials."""
        for path in self._paths_in_home(_SETTINGS.split()):
            if os.access(path, os.R_OK) and path.is_file():
                text = path.read_text(errors="replace")
                cleaned = strip_secret_settings(text)
                # An XML element's value may be on another line than its name.
                if cleaned == text or path.suffix != ".xml":
                    yield path, cleaned

    def writable_variables(self) -> dict[str, str]:
        """Return the variables that name a folder where tools keep state or caches."""
        patterns = (_PRIVATE_NAMES, _CACHE_NAMES)
        return {name: value for name, value in self.env.items() if any(p.fullmatch(name) for p in patterns)}

    def _paths_from_variables(self, names: re.Pattern[str]) -> list[Path]:
        return _existing_paths(value for name, value in self.env.items() if names.fullmatch(name))

    def _paths_in_home(self, names: Iterable[str]) -> list[Path]:
        places = []
        for name in names:
            places += [str(home / name) for home in self.homes]
            for usual, variable in _OVERRIDES.items():
                if name.startswith(f"{usual}/") and self.env.get(variable):
                    places.append(self.env[variable] + name.removeprefix(usual))
        return _existing_paths(places)


def _account_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return ""


def _existing_paths(values: Iterable[str]) -> list[Path]:
    """Return the existing absolute paths among the values, each of which may be a list like PATH."""
    entries = (os.path.normpath(entry) for value in values for entry in value.split(os.pathsep))
    return [
        Path(entry) for entry in dict.fromkeys(entries) if entry.startswith("/") and os.access(entry, os.F_OK)
    ]
